#include "launch/trainer/monitor/metrics_log.h"

#include "platform/core/input_file.h"

namespace phasor {
namespace {

// Returns the step of the last evaluation that is kept.
std::optional<int64_t> rewind(const fs::path& path, int64_t resumed_step) {
  create_folder(fs::absolute(path).parent_path());
  std::optional<int64_t> evaluated;
  std::string kept;
  read_metrics(path, [&](const Json& line, const std::string& text) {
    const auto step = line["step"].get<int64_t>();
    if (step > resumed_step) return;
    kept += text + "\n";
    if (line.contains("eval")) evaluated = step;
  });
  write_file_atomically(path, kept);
  return evaluated;
}

}  // namespace

void for_each_line(const fs::path& path, const std::function<void(const std::string&)>& visit) {
  if (!size_of_file(path)) return;
  std::string line;
  InputFile(path).for_each_block([&](std::string_view block) {
    for (size_t end = block.find('\n'); end != std::string_view::npos; end = block.find('\n')) {
      visit(line += block.substr(0, end));
      line.clear();
      block.remove_prefix(end + 1);
    }
    line += block;
  });
  if (!line.empty()) visit(line);
}

void read_metrics(const fs::path& path,
                  const std::function<void(const Json& line, const std::string& text)>& visit) {
  for_each_line(path, [&](const std::string& text) {
    const Json line = Json::parse(text, nullptr, /*allow_exceptions=*/false);
    if (line.contains("step") && line["step"].is_number_integer()) visit(line, text);
  });
}

MetricsLog::MetricsLog(const fs::path& path, int64_t resumed_step)
    : last_evaluated_step_(rewind(path, resumed_step)), file_(path) {}

void MetricsLog::append(int64_t step, const Json& fields) {
  file_.append(fmt::format("{{\"step\":{},{}\n", step, dump_json(fields).substr(1)));
  if (fields.contains("eval")) last_evaluated_step_ = step;
}

}  // namespace phasor
