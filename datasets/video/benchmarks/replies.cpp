#include "datasets/video/benchmarks/replies.h"

#include "datasets/video/benchmarks/download.h"
#include "datasets/video/benchmarks/registry.h"
#include "platform/core/json.h"
#include "platform/core/log.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

std::string reply_line(const std::string& id, const Reply& reply) {
  Json line{{"id", id}};
  if (reply.option) line["option"] = *reply.option;
  if (!reply.option || !reply.text.empty()) line["reply"] = reply.text;
  return dump_json(line) + "\n";
}

/// The bytes at the end that start a line and do not finish it. A crash may leave zeros there.
size_t torn_bytes(std::string_view text) {
  const std::string_view last = text.substr(text.find_last_of("\r\n") + 1);
  const bool is_torn =
      last.starts_with('\0') ||
      (last.starts_with('{') && !Json::accept(as_standard_json(last).value_or(std::string(last))));
  return is_torn ? last.size() : 0;
}

/// Whether the first key's value is an object, as in TempCompass's files.
bool is_nested(std::string_view text) {
  const size_t colon = text.find(':');
  return trim(text).starts_with('{') && colon != std::string_view::npos &&
         trim(text.substr(colon + 1)).starts_with('{');
}

/// Leaves the file empty or at the end of a line.
fs::path ready_to_append(const fs::path& file) {
  create_folder(fs::absolute(file).parent_path());
  if (!is_on_disk(file)) return file;
  const std::string bytes = read_file(file, kMaxBenchmarkBytes);
  if (const size_t torn = torn_bytes(bytes); torn > 0) {
    fs::resize_file(file, bytes.size() - torn);
  } else if (!bytes.empty() && !bytes.ends_with('\n')) {
    OutputFile(file, OutputFile::Mode::Append).write("\n");
  }
  return file;
}

}  // namespace

Replies read_replies(const fs::path& file) {
  // A line may be cut short within a character.
  std::string text = read_annotation_text(file, BadBytes::Replace);
  if (torn_bytes(text) == 0) text = read_annotation_text(file);
  Replies replies;
  if (is_nested(text)) {
    visit_tempcompass_replies(text, file, [&](const std::string& id, const std::string& reply) {
      replies[id] = {reply};
    });
    return replies;
  }
  if (const size_t torn = torn_bytes(text); torn > 0 && !trim(text).starts_with('[')) {
    log::warn("{}: the last line is cut short, and is ignored", file);
    text.resize(text.size() - torn);
  }
  for (const Annotation& record : parse_annotations(text, file)) {
    Reply reply;
    if (record.has("option")) reply.option = record.index("option", 26);
    if (!reply.option || record.has("reply")) reply.text = record.text_or_blank("reply");
    replies[record.text("id")] = reply;
  }
  return replies;
}

void write_replies(const fs::path& file, const Replies& replies) {
  std::string lines;
  for (const auto& [id, reply] : replies) lines += reply_line(id, reply);
  create_folder(fs::absolute(file).parent_path());
  write_file_atomically(file, lines);
}

ReplyLog::ReplyLog(const fs::path& file) : file_(ready_to_append(file), OutputFile::Mode::Append) {}

void ReplyLog::add(const std::string& id, const Reply& reply) {
  file_.write(reply_line(id, reply));
}

}  // namespace phasor
