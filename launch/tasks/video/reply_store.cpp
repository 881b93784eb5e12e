#include "launch/tasks/video/reply_store.h"

#include "datasets/io/listing.h"

namespace phasor {
namespace {

std::string replies_to_text(const Replies& replies) {
  Json all = Json::object();
  for (const auto& [id, reply] : replies)
    all[id] = reply.option ? Json(*reply.option) : Json(reply.text);
  return dump_json(all);
}

Replies replies_from_text(const std::string& text) {
  const Json all = Json::parse(text);
  Replies replies;
  for (const auto& [id, reply] : all.items())
    replies[id] =
        reply.is_string() ? Reply{reply.get<std::string>()} : Reply{"", reply.get<int64_t>()};
  return replies;
}

}  // namespace

ReplyStore::ReplyStore(fs::path file, Communicator ranks)
    : file_(std::move(file)), ranks_(std::move(ranks)) {
  ranks_.on_root([&] {
    lock_ = std::make_unique<FolderLock>(
        logs(), 0, fmt::format("{}: another job is giving these replies", file_.string()));
    const auto take = [&](const fs::path& path) {
      if (path.extension() == ".jsonl" && !is_junk_file(path) && fs::exists(path) &&
          !fs::is_empty(path))
        replies_.merge(read_replies(path));
    };
    take(file_);
    for (const fs::directory_entry& entry : fs::directory_iterator(logs())) take(entry.path());
  });
  replies_ = replies_from_text(ranks_.broadcast(replies_to_text(replies_)));
}

void ReplyStore::add(const std::string& id, const Reply& reply) {
  if (!log_)
    log_ = std::make_unique<ReplyLog>(logs() / fmt::format("rank-{}.jsonl", ranks_.rank()));
  log_->add(id, reply);
  own_[id] = reply;
}

void ReplyStore::finish() {
  log_.reset();
  for (const std::string& text : ranks_.all_gather(replies_to_text(own_)))
    replies_.merge(replies_from_text(text));
  ranks_.on_root([&] {
    write_replies(file_, replies_);
    lock_.reset();
    fs::remove_all(logs());
  });
}

bool share_out(size_t count, size_t per_rank, const std::string& label,
               EvaluationProgress& progress, const Communicator& ranks,
               const std::function<void(std::span<const size_t>)>& work) {
  const Lockstep& lockstep = progress.lockstep();
  const size_t per_step = per_rank * lockstep.data_ranks(ranks);
  return for_each_eval_step(
      {static_cast<int64_t>(count), static_cast<int64_t>(per_step), label, progress}, std::nullopt,
      ranks, [&](size_t done) {
        std::vector<size_t> own;
        for (size_t next = done + lockstep.data_rank(ranks);
             next < std::min(count, done + per_step); next += lockstep.data_ranks(ranks))
          own.push_back(next);
        work(own);
      });
}

}  // namespace phasor
