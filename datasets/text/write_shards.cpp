#include "datasets/text/write_shards.h"

#include <algorithm>

#include "datasets/io/threads.h"
#include "platform/core/arithmetic.h"
#include "platform/core/error.h"
#include "platform/core/log.h"

namespace phasor {
namespace {

/// One thread at a time reads a part and one fills its shards; they keep about this many busy.
constexpr int kThreadsPerPart = 6;

/// This rank's parts: every `world.size()`-th.
class Share {
 public:
  Share(const TextJob& job, const std::vector<Part>& parts, int threads, Communicator world)
      : job_(&job), threads_(threads), world_(std::move(world)) {
    world_.together([&] {
      for (int64_t i = world_.rank(); i < std::ssize(parts); i += world_.size()) {
        const Receipt blank = blank_receipt(job, parts[i], HoldOut::by_hash(job.val_fraction));
        items_.push_back({&parts[i], i, saved_receipt(job, parts[i], i).value_or(blank)});
      }
    });
    if (any_rank([](const Item& item) { return item.receipt.chunks > 0; })) {
      log::info("continuing an earlier preparation");
    }
  }

  /// Finishes the parts, and returns the receipts of all ranks in order.
  std::vector<Receipt> finish() {
    world_.together([&] { write_unfinished(); });
    Json mine = Json::array();
    for (const Item& item : items_) mine.push_back({item.index, item.receipt});
    std::map<int64_t, Receipt> by_index;
    for (const std::string& theirs : world_.all_gather(mine.dump())) {
      by_index.merge(Json::parse(theirs).get<std::map<int64_t, Receipt>>());
    }
    std::vector<Receipt> receipts;
    for (auto& [index, receipt] : by_index) {
      if (!receipt.finished) fail("another `phasor prepare` is writing to the same folder");
      receipts.push_back(std::move(receipt));
    }
    return receipts;
  }

  /// Discards the parts that were split in another way. Returns whether any rank had one.
  bool require(const HoldOut& hold_out) {
    const auto differs = [&](const Item& item) { return item.receipt.hold_out != hold_out; };
    const bool any = any_rank(differs);
    for (Item& item : items_) {
      if (differs(item)) item.receipt = blank_receipt(*job_, *item.part, hold_out);
    }
    return any;
  }

 private:
  struct Item {
    const Part* part;
    int64_t index;
    Receipt receipt;
  };

  bool any_rank(const std::function<bool(const Item&)>& test) const {
    int64_t count = std::ranges::count_if(items_, test);
    world_.all_reduce(std::span(&count, 1));
    return count > 0;
  }

  void write_unfinished() {
    int64_t total = 0;
    int64_t finished = 0;
    std::vector<Item*> open;
    for (Item& item : items_) {
      for (const Piece& piece : *item.part) {
        total += piece.bytes;
        if (item.receipt.finished) finished += piece.bytes;
      }
      if (!item.receipt.finished) open.push_back(&item);
    }
    if (open.empty()) return;
    Progress progress("tokenizing", total, world_.size());
    progress.skip(finished);
    const auto at_once =
        static_cast<int>(std::min<int64_t>(std::ssize(open), divide_up(threads_, kThreadsPerPart)));
    for_each_index(std::ssize(open), at_once, [&](int64_t i) {
      if (job_->out->failure_announced()) return;
      try {
        write_part(*job_, *open[i]->part, open[i]->index, open[i]->receipt,
                   (threads_ + at_once - 1) / at_once, progress);
      } catch (...) {
        job_->out->announce_failure();
        throw;
      }
    });
    progress.show();
  }

  const TextJob* job_;
  int threads_;
  Communicator world_;
  std::vector<Item> items_;
};

}  // namespace

std::vector<Receipt> write_shards(const TextJob& job, const Corpus& corpus, int threads,
                                  const Communicator& world) {
  const std::vector<Part> parts = corpus.parts();
  Share share(job, parts, threads, world);
  std::vector<Receipt> receipts = share.finish();
  Census census(job.val_fraction);
  for (const Receipt& receipt : receipts) census.merge(receipt.census);
  const HoldOut hold_out = census.decide();
  if (!share.require(hold_out)) return receipts;
  log::info("{}, in a second pass",
            hold_out.tail > 0 ? "too few documents to hold out whole ones: holding out their ends"
                              : "few documents fell to validation: holding out more");
  return share.finish();
}

}  // namespace phasor
