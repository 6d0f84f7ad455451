// Reads a METHOD argument that consists of NAME=VALUE pairs separated by spaces.
#pragma once

#include <stdexcept>
#include <string>

inline std::string get_setting(const std::string& method, const std::string& name) {
  const auto index = method.find(name + '=');
  if (index == std::string::npos) throw std::invalid_argument("METHOD must set " + name + ", got " + method);
  const auto begin = index + name.size() + 1;
  return method.substr(begin, method.find(' ', begin) - begin);
}
