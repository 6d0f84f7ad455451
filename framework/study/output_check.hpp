// The check of the output paths that every command runs before any work: see docs/command-line.md.
#pragma once

#include <ridable/framework/base/api.hpp>

#include <filesystem>
#include <vector>

namespace ridable {

/// Throws InputError if one of `outputs` is not writable, or is the same file as another or as one of `inputs`, in
/// which "-" is standard input. Devices and pipes may be repeated.
RIDABLE_API void check_output_files(const std::vector<std::filesystem::path>& outputs,
                                    std::vector<std::filesystem::path> inputs);

/// The contents of an output directory. Each kind includes report.html.
enum class OutputKind { report, landscape, study };

/// Applies check_output_files() to the files of `kind` in `directory`, and throws InputError if one of them exists and
/// is not an earlier output of that kind. If `directory` does not exist, checks only that it can be created.
RIDABLE_API void check_output_directory(const std::filesystem::path& directory, OutputKind kind,
                                        const std::vector<std::filesystem::path>& inputs = {});

}  // namespace ridable
