#include "launch/monitor/metrics_log.h"

#include <fstream>

#include "platform/core/error.h"

namespace phasor {
namespace {

// Returns the step of the last evaluation that is kept.
std::optional<int64_t> rewind(const fs::path& path, int64_t resumed_step) {
  create_folder(fs::absolute(path).parent_path());
  std::optional<int64_t> evaluated;
  OutputFile kept(partial_path(path), OutputFile::Mode::Replace);
  read_metrics(path, [&](const Json& line, const std::string& text) {
    const auto step = line["step"].get<int64_t>();
    if (step > resumed_step) return;
    kept.write(text + "\n");
    if (line.contains("eval")) evaluated = step;
  });
  publish(partial_path(path), path);
  return evaluated;
}

}  // namespace

void read_metrics(const fs::path& path,
                  const std::function<void(const Json& line, const std::string& text)>& visit) {
  if (!fs::exists(path)) return;
  std::ifstream file(path, std::ios::binary);
  for (std::string text; std::getline(file, text);) {
    const Json line = Json::parse(text, nullptr, /*allow_exceptions=*/false);
    if (line.contains("step") && line["step"].is_number_integer()) visit(line, text);
  }
  if (!file.eof()) fail("{}: cannot read this file", path);
}

MetricsLog::MetricsLog(const fs::path& path, int64_t resumed_step)
    : last_evaluated_step_(rewind(path, resumed_step)), file_(path, OutputFile::Mode::Append) {}

void MetricsLog::append(int64_t step, const Json& fields) {
  file_.write(fmt::format("{{\"step\":{},{}\n", step, dump_json(fields).substr(1)));
  if (fields.contains("eval")) last_evaluated_step_ = step;
}

}  // namespace phasor
