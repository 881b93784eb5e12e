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

std::optional<fs::path> cached(const fs::path& repository, const std::vector<std::string>& files) {
  if (!fs::exists(repository / "refs/main")) return std::nullopt;
  const fs::path folder = repository / "snapshots" / trim(read_file(repository / "refs/main", 256));
  const bool whole =
      std::ranges::all_of(files, [&](const auto& file) { return fs::exists(folder / file); });
  return whole ? std::optional(folder) : std::nullopt;
}

}  // namespace

fs::path hub_folder(std::string_view source, const std::vector<std::string>& files) {
  const std::string name(source.substr(3));
  const std::vector<std::string> parts = split(name, '/');
  if (parts.size() != 2 || !std::ranges::all_of(parts, is_name)) {
    fail("{}: expected hf:OWNER/NAME, such as hf:openai-community/gpt2", source);
  }
  const fs::path repository = cache_folder() / fmt::format("models--{}--{}", parts[0], parts[1]);
  if (auto folder = cached(repository, files)) return *folder;

  std::vector<std::string> command{"hf", "download", name};
  command.insert(command.end(), files.begin(), files.end());
  log::info("fetching: {}", fmt::join(command, " "));
  std::string reason;
  try {
    const std::string err = Process(command).wait().err;
    reason = split(trim(err), '\n').back();
  } catch (const UserError& error) {
    reason = fmt::format("{} (it comes with the huggingface_hub package)", error.what());
  }
  if (auto folder = cached(repository, files)) return *folder;
  fail("{}: {} is not in {}, and `{}` did not fetch it: {}", source, fmt::join(files, " or "),
       cache_folder(), fmt::join(command, " "), reason);
}

}  // namespace phasor
