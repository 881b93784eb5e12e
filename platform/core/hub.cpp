#include "platform/core/hub.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <optional>

#include "platform/core/error.h"
#include "platform/core/log.h"
#include "platform/core/process.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

fs::path cache_folder() {
  const std::vector<std::pair<const char*, const char*>> places{
      {"HF_HUB_CACHE", ""},
      {"HF_HOME", "hub"},
      {"XDG_CACHE_HOME", "huggingface/hub"},
      {"HOME", ".cache/huggingface/hub"}};
  for (const auto& [variable, below] : places) {
    const char* value = std::getenv(variable);
    if (value != nullptr && *value != '\0') return fs::path(value) / below;
  }
  return {};
}

bool is_name(const std::string& part) {
  const auto plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  return !part.empty() && plain(part[0]) &&
         std::ranges::all_of(part, [&](char c) { return plain(c) || c == '-' || c == '.'; });
}

fs::path repository_of(std::string_view source) {
  const std::vector<std::string> parts = split(source.substr(3), '/');
  if (parts.size() != 2 || !std::ranges::all_of(parts, is_name)) {
    fail("{}: expected hf:OWNER/NAME, such as hf:openai-community/gpt2", source);
  }
  return cache_folder() / fmt::format("models--{}--{}", parts[0], parts[1]);
}

/// The cache keeps files under "snapshots", and notes under ".no_exist" those that the hub lacks.
std::optional<fs::path> cached(const fs::path& repository, const std::vector<std::string>& files,
                               const char* shelf = "snapshots") {
  if (!fs::exists(repository / "refs/main")) return std::nullopt;
  const fs::path folder = repository / shelf / trim(read_file(repository / "refs/main", 256));
  const bool whole =
      std::ranges::all_of(files, [&](const auto& file) { return fs::exists(folder / file); });
  return whole ? std::optional(folder) : std::nullopt;
}

/// Returns the words for a failure, to be used if the files have not come.
std::string download(std::string_view source, const std::vector<std::string>& files) {
  std::vector<std::string> command{"hf", "download", std::string(source.substr(3))};
  command.insert(command.end(), files.begin(), files.end());
  log::info("fetching: {}", fmt::join(command, " "));
  std::string reason;
  try {
    const std::string err = Process(command).wait().err;
    reason = split(trim(err), '\n').back();
  } catch (const UserError& error) {
    reason = fmt::format("{} (it comes with the huggingface_hub package)", error.what());
  }
  return fmt::format("`{}` did not fetch it: {}", fmt::join(command, " "), reason);
}

[[noreturn]] void refuse_unfetched(std::string_view source, const std::vector<std::string>& files,
                                   const std::string& failure) {
  fail("{}: {} is not in {}, and {}", source, fmt::join(files, " or "), cache_folder(), failure);
}

}  // namespace

fs::path hub_folder(std::string_view source, const std::vector<std::string>& files) {
  const fs::path repository = repository_of(source);
  if (auto folder = cached(repository, files)) return *folder;
  const std::string failure = download(source, files);
  if (auto folder = cached(repository, files)) return *folder;
  refuse_unfetched(source, files, failure);
}

fs::path hub_folder_with_any(std::string_view source, const std::vector<std::string>& candidates) {
  const fs::path repository = repository_of(source);
  for (const std::string& file : candidates) {
    if (auto folder = cached(repository, {file})) return *folder;
  }
  std::string first_failure;
  for (const std::string& file : candidates) {
    const std::string failure = download(source, {file});
    if (auto folder = cached(repository, {file})) return *folder;
    if (first_failure.empty()) first_failure = failure;
  }
  refuse_unfetched(source, candidates, first_failure);
}

std::optional<fs::path> optional_hub_file(std::string_view source, const std::string& file) {
  const fs::path repository = repository_of(source);
  const auto known_absent = [&] { return cached(repository, {file}, ".no_exist").has_value(); };
  if (!cached(repository, {file}) && !known_absent()) {
    const std::string failure = download(source, {file});
    if (!cached(repository, {file}) && !known_absent())
      log::warn("{}: going on without {}, since {}", source, file, failure);
  }
  const auto folder = cached(repository, {file});
  return folder ? std::optional(*folder / file) : std::nullopt;
}

}  // namespace phasor
