#include <ridable/framework/io/files.hpp>
#include <ridable/framework/io/string_utils.hpp>
#include <ridable/framework/registry/output_formats.hpp>

#include <algorithm>

namespace ridable {
namespace {

std::vector<OutputFormat> list_job_formats(const Job& job) {
  const auto* job_with_formats = dynamic_cast<const JobWithOutputFormats*>(&job);
  return job_with_formats == nullptr ? std::vector<OutputFormat>() : job_with_formats->list_output_formats();
}

std::optional<OutputFormat> find_job_format(const std::filesystem::path& path, const Job& job) {
  const std::vector<OutputFormat> formats = list_job_formats(job);
  const auto format = std::ranges::find(formats, io::to_lower(path.extension().string()), &OutputFormat::extension);
  return format == formats.end() ? std::nullopt : std::optional(*format);
}

}  // namespace

void write_output(const std::filesystem::path& path, const Job& job, const Answer& answer) {
  if (const auto format = find_job_format(path, job)) return io::write_file(path, format->to_bytes(answer));
  io::write_array(path, answer.output, answer.names);
}

void write_output(const std::filesystem::path& path, const Job& job, const Answer& answer, const RankGroup& ranks) {
  const auto* const output = dynamic_cast<const PartitionedOutput*>(&job);
  if (ranks.is_distributed() && output != nullptr && output->has_partitioned_output()) {
    io::write_local_rows(path, answer.output, ranks);
  } else if (ranks.is_root()) {
    write_output(path, job, answer);
  }
}

void require_output_writable(const std::filesystem::path& path, const Job& job) {
  io::require_writable(path);
  try {
    if (!find_job_format(path, job)) io::require_array_writable(path);
  } catch (const InputError& error) {
    std::string message = error.what();
    for (const OutputFormat& format : list_job_formats(job)) message += ", or " + format.extension;
    throw InputError(message);
  }
}

}  // namespace ridable
