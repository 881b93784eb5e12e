#include "datasets/text/tokenize_corpus.h"

#include <algorithm>
#include <cmath>

#include "datasets/io/bytes.h"
#include "datasets/io/read_ahead.h"
#include "datasets/text/readers/formats.h"
#include "datasets/text/validation_split.h"
#include "platform/core/arithmetic.h"
#include "platform/core/checksum.h"
#include "platform/core/log.h"

namespace phasor {
namespace {

/// Many small files make one chunk each; this weight bounds how many of them wait.
constexpr int64_t kLeastWeight = 4096;
constexpr int64_t kBytesAheadPerThread = int64_t{16} << 20;
/// One thread at a time reads a part and one fills its shards; they keep about this many busy.
constexpr int kThreadsPerPart = 6;

/// A part's `details`. One compressed file may fill many shards, so a part is saved after each.
struct TextPosition {
  int64_t chunks = 0;
  ValidationRule rule;
  SplitStatistics statistics;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TextPosition, chunks, rule, statistics)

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
      job.format.append(record, numbers_in<int32_t>(document));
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

/// The shards of a part that are being filled, one for each split.
class OpenShards {
 public:
  OpenShards(const TextJob& job, PartResult& part)
      : job_(&job), part_(&part), position_(part.details.get<TextPosition>()) {}

  int64_t chunks() const { return position_.chunks; }
  int64_t bytes() const { return bytes_; }

  /// Returns the number of tokens.
  int64_t add(const Tokenized& chunk) {
    int64_t total = 0;
    for (const auto& [hash, record] : chunk.documents) {
      const int64_t tokens = std::ssize(record) / value_bytes(job_->format.type());
      total += tokens;
      if (chunk.split != SourceSplit::Train) {
        add_to(chunk.split, record);
        continue;
      }
      position_.statistics.add(hash, tokens);
      if (hash < position_.rule.threshold) {
        add_to(SourceSplit::Val, record);
      } else {
        add_for_training(record, tokens);
      }
    }
    part_->counts["empty documents"] += chunk.empty_documents;
    ++position_.chunks;
    return total;
  }

  void flush() {
    for (const auto& [split, shard] : std::exchange(open_, {})) {
      std::vector<ShardEntry>& written = part_->shards[stored_name(split)];
      const std::string label = fmt::format("{:05}-{:04}", part_->index, written.size());
      written.push_back(
          job_->out->write_shard(shard, stored_name(split), label, /*is_draft=*/true));
    }
    bytes_ = 0;
    part_->details = position_;
  }

 private:
  void add_to(SourceSplit split, std::string_view record) {
    ShardWriter& shard = open_.try_emplace(split, fields_).first->second;
    const int64_t before = shard.bytes();
    shard.add({{TokenFormat::kField, record}});
    bytes_ += shard.bytes() - before;
  }

  void add_for_training(std::string_view record, int64_t tokens) {
    const double share = std::ceil(position_.rule.tail * static_cast<double>(tokens - 1));
    const int64_t tail = std::min(static_cast<int64_t>(share), tokens - 2);
    if (tail > 0) {
      const size_t cut = (tokens - tail) * value_bytes(job_->format.type());
      add_to(SourceSplit::Val, job_->format.document({}).append(record.substr(cut)));
      record = record.substr(0, cut);
    }
    add_to(SourceSplit::Train, record);
  }

  const TextJob* job_;
  PartResult* part_;
  TextPosition position_;
  std::vector<Field> fields_ = job_->format.manifest().fields;
  std::map<SourceSplit, ShardWriter> open_;
  int64_t bytes_ = 0;
};

std::vector<PartPlan> plan_text_parts(const TextJob& job, const std::vector<Part>& parts) {
  std::vector<PartPlan> plans;
  for (const Part& part : parts) {
    Checksum sum;
    sum.add(fmt::format("{} {} {}", job.shard_bytes, job.format.vocabulary_size, job.val_fraction));
    int64_t size = 0;
    for (const auto& [source, first, end, bytes] : part) {
      sum.add(
          fmt::format(" {} {} {} {}", source->facts.stamp, stored_name(source->split), first, end));
      size += bytes;
    }
    plans.push_back({fmt::format("part-{:05}", plans.size()), sum.hex(), size});
  }
  return plans;
}

/// Finishes all parts. New ones are split by `rule`. Collective.
std::vector<PartResult> tokenize_parts(const TextJob& job, const std::vector<Part>& sources,
                                       const ValidationRule& rule,
                                       const ResumableParts::Filter& is_reusable, int threads,
                                       const Communicator& world) {
  ResumableParts parts(*job.out, plan_text_parts(job, sources), world);
  const int64_t unfinished = std::ssize(parts.resume(is_reusable));
  const auto at_once =
      static_cast<int>(std::clamp<int64_t>(unfinished, 1, divide_up(threads, kThreadsPerPart)));
  const auto workers = static_cast<int>(divide_up(threads, at_once));
  const auto write = [&](PartResult& part, Progress& progress) {
    if (part.details.is_null())
      part.details = TextPosition{0, rule, SplitStatistics(job.val_fraction)};
    OpenShards shards(job, part);
    ChunkJobs jobs(job, sources[part.index], shards.chunks(), progress);
    ReadAhead<Tokenized> chunks([&] { return jobs.next(); }, workers > 1 ? workers : 0,
                                workers * kBytesAheadPerThread);
    while (const std::optional<Tokenized> chunk = chunks.next()) {
      progress.add(chunk->source_bytes, shards.add(*chunk));
      if (shards.bytes() < job.shard_bytes) continue;
      shards.flush();
      parts.checkpoint(part);
    }
    shards.flush();
  };
  return parts.run("tokenizing", write, at_once);
}

}  // namespace

// The right validation rule is known only after one pass, and for most corpora it is the first
// guess.
ShardLists tokenize_corpus(const TextJob& job, const Corpus& corpus, int threads,
                           const Communicator& world) {
  const std::vector<Part> sources = corpus.parts();
  std::vector<PartResult> parts = tokenize_parts(
      job, sources, ValidationRule::by_hash(job.val_fraction),
      [](const PartResult&) { return true; }, threads, world);
  SplitStatistics statistics(job.val_fraction);
  for (const PartResult& part : parts)
    statistics.merge(part.details.get<TextPosition>().statistics);
  const ValidationRule rule = statistics.decide();
  const auto follows_rule = [&](const PartResult& part) {
    return part.details.get<TextPosition>().rule == rule;
  };
  if (!std::ranges::all_of(parts, follows_rule)) {
    log::info("{}, in a second pass",
              rule.tail > 0 ? "too few documents to validate on whole ones: using the end of each"
                            : "few documents fell to validation: moving more there");
    parts = tokenize_parts(job, sources, rule, follows_rule, threads, world);
  }
  const PartResult sum = sum_of_parts(parts);
  if (const int64_t empty = sum.count("empty documents"); empty > 0)
    log::info("empty documents left out: {}", empty);
  return sum.shards;
}

}  // namespace phasor
