
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "launch/trainer/profile/breakdown.h"

namespace phasor {

std::string trace_process(const profile::Recording& recording, const Communicator& ranks) {
  // Perfetto takes 0 for the system's idle task, and a thread's number to be unique on the machine.
  const int process = ranks.rank() + 1;
  const auto thread_number = [&](int thread) { return process + (thread * ranks.size()); };
  const auto naming = [&](const char* what, int thread, std::string_view name) {
    return dump_json({{"ph", "M"},
                      {"name", what},
                      {"pid", process},
                      {"tid", thread_number(thread)},
                      {"args", {{"name", name}}}});
  };
  const auto microseconds = [](int64_t nanoseconds) {
    return static_cast<double>(nanoseconds) / 1e3;
  };

  std::string text = naming("process_name", 0, ranks.who());
  for (int thread = 0; thread < std::ssize(recording.threads); ++thread) {
    text += ",\n" + naming("thread_name", thread, recording.threads[thread]);
  }
  for (const profile::TraceEvent& event : recording.events) {
    fmt::format_to(std::back_inserter(text),
                   ",\n"
                   R"({{"ph":"X","name":{},"cat":"{}","pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f})",
                   dump_json(event.name), name_of(event.part), process, thread_number(event.thread),
                   microseconds(event.begin - recording.origin),
                   microseconds(event.end - event.begin));
    if (event.shape != nullptr) text += R"(,"args":)" + dump_json(describe_matmul(*event.shape));
    text += '}';
  }
  return text;
}

std::string trace_of(const std::vector<std::string>& processes) {
  return fmt::format("{{\"traceEvents\":[\n{}\n]}}\n", fmt::join(processes, ",\n"));
}

}  // namespace phasor
