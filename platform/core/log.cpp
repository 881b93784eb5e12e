#include "platform/core/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/ansicolor_sink.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <mutex>

namespace phasor::log {
namespace {

constexpr std::string_view kClearLine = "\r\033[K";

struct Console {
  spdlog::logger logger{"phasor", std::make_shared<spdlog::sinks::ansicolor_stderr_sink_st>()};
  std::mutex mutex;
  bool muted = false;
  bool progress_shown = false;
};

Console& console() {
  static Console instance;
  return instance;
}

size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1 ? size.ws_col : 80;
}

}  // namespace

bool is_terminal() { return isatty(STDERR_FILENO) != 0; }

void write(Level level, std::string_view message) {
  Console& out = console();
  const std::scoped_lock lock(out.mutex);
  if (out.muted && level != Level::Error) return;
  if (std::exchange(out.progress_shown, false)) fmt::print(stderr, "{}", kClearLine);
  out.logger.set_pattern(level == Level::Info ? "%v" : "%^%l:%$ %v");
  const auto severity = level == Level::Info      ? spdlog::level::info
                        : level == Level::Warning ? spdlog::level::warn
                                                  : spdlog::level::err;
  out.logger.log(severity, message);
}

void mute() {
  const std::scoped_lock lock(console().mutex);
  console().muted = true;
}

void progress(std::string_view line) {
  Console& out = console();
  const std::scoped_lock lock(out.mutex);
  if (out.muted) return;
  if (is_terminal()) {
    fmt::print(stderr, "{}{}", kClearLine, line.substr(0, terminal_width() - 1));
    out.progress_shown = true;
  } else {
    fmt::print(stderr, "{}\n", line);
  }
}

void end_progress() {
  const std::scoped_lock lock(console().mutex);
  if (std::exchange(console().progress_shown, false)) fmt::print(stderr, "\n");
}

}  // namespace phasor::log
