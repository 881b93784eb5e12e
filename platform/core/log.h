#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <utility>

/// Messages for people, on stderr. Results belong on stdout.
namespace phasor::log {

enum class Level { Info, Warning, Error };

void write(Level level, std::string_view message);

/// Drops this process's infos and warnings, so that only one rank of a job prints them.
void mute();

/// Filters and prefixes messages, where one job has many runs.
struct Style {
  bool muted = false;
  bool warnings_only = false;
  std::string prefix;
};

/// Sets the process's style for its lifetime, and prints each distinct warning only once.
class Styled {
 public:
  explicit Styled(Style style);
  Styled(const Styled&) = delete;
  Styled& operator=(const Styled&) = delete;
  ~Styled();

 private:
  Style before_;
};

/// Shows how far a job has come. On a terminal the line replaces the last one; elsewhere each
/// call prints a plain line.
void progress(std::string_view line);

/// Leaves the last progress line standing.
void end_progress();

bool is_terminal();

template <class... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::Info, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void warn(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::Warning, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace phasor::log
