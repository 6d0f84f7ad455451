#pragma once

#include <ridable/framework/study/grid.hpp>

#include <filesystem>

namespace ridable {

/// Writes the inputs that determine the records to `manifest_path`: specs, options, checksums of the initial point and
/// data files, and sample costs. If the file exists, compares its values instead and throws InputError on a mismatch.
/// Missing keys have their defaults, and unknown keys are ignored. A different sample cost does not throw: the result
/// has the indices of those problems.
std::vector<Index> write_or_validate_manifest(const std::filesystem::path& manifest_path, const Study& study,
                                              const Grid& grid);

/// Throws InputError if `manifest_path` exists and is invalid or has an unsupported format version.
void check_manifest_format(const std::filesystem::path& manifest_path);

}  // namespace ridable
