#include <ridable/framework/base/require.hpp>
#include <ridable/framework/io/input.hpp>

#include <mutex>
#include <tuple>

namespace ridable::io {

struct Input::Cache {
  std::recursive_mutex mutex;  // one reader may call another
  std::optional<std::string> bytes;
  std::map<std::tuple<std::string, std::optional<bool>, std::vector<std::string>>, std::any> values;
};

Input::Input(std::string name, AnyMatrix matrix, std::vector<std::string> column_names)
    : path_(std::move(name)),
      matrix_(std::make_shared<AnyMatrix>(std::move(matrix))),
      text_(std::make_shared<TableText>(TableText{.titles = std::move(column_names)})) {}

Input Input::from_table(std::string name, AnyMatrix matrix, TableText text) {
  const auto* const array = std::get_if<Array>(&matrix);
  for (const auto& [column, cells] : text.columns) {
    require(array != nullptr && column >= 0 && column < array->columns() && std::ssize(cells) == array->rows(),
            "{}: text column {} must replace a whole column of a dense matrix", name, column + 1);
  }
  Input input(std::move(name), std::move(matrix));
  input.text_ = std::make_shared<TableText>(std::move(text));
  return input;
}

Input Input::share() const {
  Input input = *this;
  if (!is_shared()) input.cache_ = std::make_shared<Cache>();
  return input;
}

const std::string& Input::read_bytes_once(FunctionRef<std::string()> read) const {
  const std::scoped_lock lock(cache_->mutex);
  if (!cache_->bytes) cache_->bytes = read();
  return *cache_->bytes;
}

const std::any& Input::get_cached_value(std::string_view key, FunctionRef<std::any()> read) const {
  const std::scoped_lock lock(cache_->mutex);
  std::any& value = cache_->values[{std::string(key), table_options.has_header, table_options.column_roles}];
  if (!value.has_value()) value = read();
  return value;
}

}  // namespace ridable::io
