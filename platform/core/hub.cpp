#include "platform/core/hub.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "platform/core/error.h"
#include "platform/core/log.h"
#include "platform/core/process.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

bool is_name(const std::string& part) {
  const auto plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  return !part.empty() && plain(part[0]) &&
         std::ranges::all_of(part, [&](char c) { return plain(c) || c == '-' || c == '.'; });
}

ProcessResult hf_download(std::string_view source, const std::vector<std::string>& arguments) {
  const size_t at = source.find('@');
  const std::string name(source.substr(0, at).substr(3));
  const std::vector<std::string> parts = split(name, '/');
  if (parts.size() != 2 || !std::ranges::all_of(parts, is_name) || source.ends_with('@')) {
    fail("{}: expected hf:OWNER/NAME or hf:OWNER/NAME@REVISION, such as hf:openai-community/gpt2",
         source);
  }
  std::vector<std::string> command{"hf", "download", name};
  command.insert(command.end(), arguments.begin(), arguments.end());
  if (at != std::string_view::npos)
    command.push_back(fmt::format("--revision={}", source.substr(at + 1)));
  log::info("{}", fmt::join(command, " "));
  command.emplace_back("--quiet");
  try {
    return Process(command).wait();
  } catch (const UserError& error) {
    fail("{}: {}; it comes with the huggingface_hub package", source, error.what());
  }
}

/// From the last line that names an error: hints, warnings or a traceback come before it.
std::string hf_error(const ProcessResult& result) {
  std::vector<std::string> lines;
  for (const std::string& line : split(result.err, '\n')) {
    if (line.find("Error: ") != std::string::npos) lines.clear();
    if (!trim(line).empty()) lines.emplace_back(trim(line));
  }
  return lines.empty() ? fmt::format("hf printed no folder, and exited with {}", result.status)
                       : fmt::format("hf says: {:.1000}", fmt::format("{}", fmt::join(lines, " ")));
}

/// What `hf` last printed for each source. Starting it takes a second.
std::map<std::string, fs::path, std::less<>>& known_snapshots() {
  static std::map<std::string, fs::path, std::less<>> snapshots;
  return snapshots;
}

auto lies_in_snapshot(const fs::path& folder) {
  return [folder](const std::string& file) { return fs::exists(folder / file); };
}

/// Offline, `hf` prints a snapshot whether or not the cache knows what else the repository holds.
/// It knows if it has the commit's list of files, or a note that this one is absent.
bool is_known_absent(const fs::path& snapshot, const std::string& file) {
  const fs::path repository = snapshot.parent_path().parent_path();
  return fs::exists(repository / "trees" / (snapshot.filename() += ".json")) ||
         fs::exists(repository / ".no_exist" / snapshot.filename() / file);
}

}  // namespace

fs::path hub_snapshot(std::string_view source, const std::vector<std::string>& files) {
  const auto known = known_snapshots().find(source);
  if (known != known_snapshots().end() &&
      std::ranges::all_of(files, lies_in_snapshot(known->second)))
    return known->second;
  // A lone name would have to exist, and `hf` would print its path in place of the folder.
  const ProcessResult result =
      hf_download(source, files.size() == 1 ? std::vector{"--include=" + files[0]} : files);
  const std::string_view out = trim(result.out);
  if (result.status != 0 || out.empty()) fail("{}: {}", source, hf_error(result));
  return known_snapshots()[std::string(source)] = out.substr(out.rfind('\n') + 1);
}

fs::path hub_folder(std::string_view source, const std::vector<std::string>& files) {
  fs::path folder = hub_snapshot(source, files);
  const auto missing = std::ranges::find_if_not(files, lies_in_snapshot(folder));
  if (missing != files.end()) fail("{}: expected {}, found none in {}", source, *missing, folder);
  return folder;
}

fs::path hub_folder_with_any(std::string_view source, const std::vector<std::string>& candidates) {
  const auto known = known_snapshots().find(source);
  fs::path folder = known == known_snapshots().end() ? fs::path() : known->second;
  const auto has_any = [&] {
    return !folder.empty() && std::ranges::any_of(candidates, lies_in_snapshot(folder));
  };
  for (const std::string& file : candidates) {
    if (!has_any()) folder = hub_snapshot(source, {file});
  }
  if (!has_any())
    fail("{}: expected {}, found none in {}", source, fmt::join(candidates, " or "), folder);
  return folder;
}

std::optional<fs::path> optional_hub_file(std::string_view source, const std::string& file) {
  const fs::path folder = hub_snapshot(source, {file});
  if (fs::exists(folder / file)) return folder / file;
  if (is_known_absent(folder, file)) return std::nullopt;
  const ProcessResult alone = hf_download(source, {file});
  if (fs::exists(folder / file)) return folder / file;
  if (is_known_absent(folder, file)) return std::nullopt;
  fail("{}: cannot tell whether it has {}; to go on without, give the folder {} instead. {}",
       source, file, folder, hf_error(alone));
}

}  // namespace phasor
