#include "platform/core/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/ansicolor_sink.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <mutex>
#include <set>

#include "platform/core/terminal.h"

namespace phasor::log {
namespace {

constexpr std::string_view kClearLine = "\r\033[K";

struct Console {
  spdlog::logger logger{"phasor", std::make_shared<spdlog::sinks::ansicolor_stderr_sink_st>()};
  std::mutex mutex;
  Style style;
  int styles = 0;
  std::set<std::string> warned;
  bool progress_shown = false;
};

Console& console() {
  static Console instance;
  return instance;
}

/// Unlike fmt::print it does not throw: a message that is lost is no reason to stop a job.
void show(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1 ? size.ws_col : 80;
}

}  // namespace

bool is_terminal() { return isatty(STDERR_FILENO) != 0; }

void write(Level level, std::string_view message) {
  Console& out = console();
  const std::scoped_lock lock(out.mutex);
  if (out.style.muted && level != Level::Error) return;
  if (out.style.warnings_only && level == Level::Info) return;
  if (level == Level::Warning && out.styles > 0 && !out.warned.emplace(message).second) return;
  if (std::exchange(out.progress_shown, false)) show(kClearLine);
  out.logger.set_pattern(level == Level::Info ? "%v" : "%^%l:%$ %v");
  const auto severity = level == Level::Info      ? spdlog::level::info
                        : level == Level::Warning ? spdlog::level::warn
                                                  : spdlog::level::err;
  out.logger.log(severity, "{}{}", escaped(out.style.prefix), escaped_lines(message));
}

void mute() {
  const std::scoped_lock lock(console().mutex);
  console().style.muted = true;
}

Styled::Styled(Style style) {
  const std::scoped_lock lock(console().mutex);
  before_ = std::exchange(console().style, std::move(style));
  ++console().styles;
}

Styled::~Styled() {
  const std::scoped_lock lock(console().mutex);
  console().style = std::move(before_);
  --console().styles;
}

void progress(std::string_view line) {
  Console& out = console();
  const std::scoped_lock lock(out.mutex);
  if (out.style.muted) return;
  const std::string text = escaped(out.style.prefix + std::string(line));
  if (is_terminal()) {
    show(std::string(kClearLine) + text.substr(0, terminal_width() - 1));
    out.progress_shown = true;
  } else {
    show(text + "\n");
  }
}

void end_progress() {
  const std::scoped_lock lock(console().mutex);
  if (std::exchange(console().progress_shown, false)) show("\n");
}

}  // namespace phasor::log
