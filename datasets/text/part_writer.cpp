#include "datasets/text/part_writer.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "datasets/io/read_ahead.h"
#include "datasets/text/readers/formats.h"
#include "platform/core/checksum.h"

namespace phasor {
namespace {

/// Many small files make one chunk each; this weight bounds how many of them wait.
constexpr int64_t kLeastWeight = 4096;
constexpr int64_t kBytesAheadPerThread = int64_t{16} << 20;
/// Raise it when chunks, parts or receipts change, so that no work continues across that.
constexpr int kPlanVersion = 2;

std::string receipt_name(int64_t index) { return fmt::format("part-{:05}", index); }

struct Tokenized {
  struct Document {
    uint64_t hash;
    std::string record;
  };
  std::vector<Document> documents;
  int64_t empty_documents = 0;
  SourceSplit split = SourceSplit::Train;
  int64_t source_bytes = 0;
};

Tokenized tokenize(const TextJob& job, const Source& source, const Documents& documents) {
  Tokenized result{.split = source.split};
  for (const std::string& document : documents) {
    std::string record;
    if (document.empty()) {
      ++result.empty_documents;
      continue;
    }
    if (source.facts.format == SourceFormat::Tokens) {
      std::vector<int32_t> ids(document.size() / sizeof(int32_t));
      std::memcpy(ids.data(), document.data(), document.size());
      job.format.append(record, ids);
    } else {
      record = job.format.document(job.tokenizer->encode(document));
    }
    result.documents.push_back({checksum_bits(document), std::move(record)});
  }
  return result;
}

/// Makes a job of each chunk of a part, after the first `skipped`.
class ChunkJobs {
 public:
  ChunkJobs(const TextJob& job, const Part& part, int64_t skipped, Progress& progress)
      : job_(&job), rest_(part), skipped_(skipped), progress_(&progress) {}

  std::optional<ReadAhead<Tokenized>::Job> next() {
    while (!rest_.empty()) {
      const Piece& piece = rest_.front();
      if (!reader_) reader_ = read_piece(piece, job_->reading);
      std::optional<Chunk> chunk = reader_->next();
      const int64_t reached = chunk ? std::min(reader_->progress(), piece.bytes) : piece.bytes;
      const int64_t advance = reached - std::exchange(reached_, chunk ? reached : 0);
      if (!chunk) {
        progress_->skip(advance);
        reader_.reset();
        rest_ = rest_.subspan(1);
      } else if (skipped_-- > 0) {
        progress_->skip(advance);
      } else {
        auto run = [job = job_, &piece, decode = std::move(chunk->decode), advance] {
          Tokenized result = tokenize(*job, *piece.source, decode());
          result.source_bytes = advance;
          return result;
        };
        return {{std::move(run), std::max(chunk->bytes, kLeastWeight)}};
      }
    }
    return std::nullopt;
  }

 private:
  const TextJob* job_;
  std::span<const Piece> rest_;
  int64_t skipped_;
  Progress* progress_;
  std::unique_ptr<ChunkReader> reader_;
  int64_t reached_ = 0;
};

/// The shards that are being filled, one for each split.
class OpenShards {
 public:
  OpenShards(const TextJob& job, int64_t part, Receipt& receipt)
      : job_(&job), part_(part), receipt_(&receipt), fields_(job.format.manifest().fields) {}

  int64_t bytes() const { return train_.bytes() + val_.bytes() + test_.bytes(); }

  /// Returns the number of tokens.
  int64_t add(const Tokenized& chunk) {
    int64_t total = 0;
    for (const auto& [hash, record] : chunk.documents) {
      const int64_t tokens = std::ssize(record) / value_bytes(job_->format.type());
      total += tokens;
      if (chunk.split == SourceSplit::Train) receipt_->census.add(hash, tokens);
      if (chunk.split == SourceSplit::Test) {
        test_.add({{TokenFormat::kField, record}});
      } else if (chunk.split == SourceSplit::Val || hash < receipt_->hold_out.threshold) {
        val_.add({{TokenFormat::kField, record}});
      } else {
        add_for_training(record, tokens);
      }
    }
    receipt_->empty_documents += chunk.empty_documents;
    ++receipt_->chunks;
    return total;
  }

  void flush() {
    flush("train", train_);
    flush("val", val_);
    flush("test", test_);
    job_->out->write_receipt(receipt_name(part_), *receipt_);
  }

 private:
  void add_for_training(std::string_view record, int64_t tokens) {
    const double share = std::ceil(receipt_->hold_out.tail * static_cast<double>(tokens - 1));
    const int64_t tail = std::min(static_cast<int64_t>(share), tokens - 2);
    if (tail > 0) {
      const size_t cut = (tokens - tail) * value_bytes(job_->format.type());
      val_.add({{TokenFormat::kField, job_->format.document({}).append(record.substr(cut))}});
      record = record.substr(0, cut);
    }
    train_.add({{TokenFormat::kField, record}});
  }

  void flush(const std::string& split, ShardWriter& shard) {
    if (shard.records() == 0) return;
    std::vector<ShardEntry>& written = receipt_->shards[split];
    const std::string label = fmt::format("{:05}-{:04}", part_, written.size());
    written.push_back(job_->out->write_shard(shard, split, label));
    shard = ShardWriter(fields_);
  }

  const TextJob* job_;
  int64_t part_;
  Receipt* receipt_;
  std::vector<Field> fields_;
  ShardWriter train_{fields_};
  ShardWriter val_{fields_};
  ShardWriter test_{fields_};
};

}  // namespace

Receipt blank_receipt(const TextJob& job, const Part& part, const HoldOut& hold_out) {
  Checksum sum;
  sum.add(fmt::format("{} {} {} {}", kPlanVersion, job.shard_bytes, job.format.vocabulary_size,
                      job.val_fraction));
  for (const auto& [source, first, end, bytes] : part) {
    sum.add(fmt::format(" {} {} {} {}", source->facts.stamp, static_cast<int>(source->split), first,
                        end));
  }
  return {.sources = sum.hex(), .hold_out = hold_out, .census = Census(job.val_fraction)};
}

std::optional<Receipt> saved_receipt(const TextJob& job, const Part& part, int64_t index) {
  const std::optional<Json> saved = job.out->read_receipt(receipt_name(index));
  if (!saved || saved->at("sources") != blank_receipt(job, part, {}).sources) return std::nullopt;
  Receipt receipt = *saved;
  for (const auto& [split, shards] : receipt.shards) {
    const auto is_there = [&](const ShardEntry& shard) { return job.out->holds(shard); };
    if (!std::ranges::all_of(shards, is_there)) return std::nullopt;
  }
  return receipt;
}

void write_part(const TextJob& job, const Part& part, int64_t index, Receipt& receipt, int threads,
                Progress& progress) {
  // An older receipt must be gone before the shards that it lists are overwritten.
  if (receipt.chunks == 0) job.out->remove_receipt(receipt_name(index));
  OpenShards shards(job, index, receipt);
  ChunkJobs jobs(job, part, receipt.chunks, progress);
  ReadAhead<Tokenized> chunks([&] { return jobs.next(); }, threads > 1 ? threads : 0,
                              threads * kBytesAheadPerThread);
  while (const std::optional<Tokenized> chunk = chunks.next()) {
    progress.add(chunk->source_bytes, shards.add(*chunk));
    if (shards.bytes() < job.shard_bytes) continue;
    shards.flush();
    if (job.out->failure_announced()) return;
  }
  receipt.finished = true;
  shards.flush();
}

}  // namespace phasor
