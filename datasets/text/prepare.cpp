#include "datasets/text/prepare.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "datasets/prepare/options.h"
#include "datasets/text/tokenize_corpus.h"
#include "platform/core/checksum.h"
#include "platform/core/error.h"
#include "platform/core/log.h"

namespace phasor {
namespace {

void check_options(const PrepareTextOptions& options) {
  if (options.sources.empty()) fail("expected at least one source file or folder");
  check_val_fraction(options.val_fraction);
  check_shard_bytes(options.shard_bytes);
}

[[noreturn]] void refuse_empty(const PrepareTextOptions& options) {
  fail("{}{}: the corpus is empty: expected at least one document, found none",
       options.sources.front(), options.sources.size() > 1 ? " and the other sources" : "");
}

std::string splits_in(const Corpus& corpus) {
  std::vector<std::string> names;
  for (const SourceSplit split : kSourceSplits) {
    if (corpus.has(split)) names.push_back(stored_name(split));
  }
  return fmt::to_string(fmt::join(names, ", "));
}

/// The settings and sources that an existing data set must match to be reused.
Json request_of(const PrepareTextOptions& options, const Corpus& corpus,
                const std::string& tokenizer, double val_fraction) {
  Json request{{"command", "prepare text"},
               {"source names", corpus.checksum_of_names()},
               {"--tokenizer", tokenizer},
               {"--val-fraction", options.val_fraction == 1 ? 1 : val_fraction},
               {"--text-field", options.text_field},
               {"--shard-bytes", options.shard_bytes}};
  // These keys keep a data set that merged such splits, or read such a file as one document, from
  // being taken as up to date.
  if (corpus.has(SourceSplit::Test) || !corpus.has(SourceSplit::Train))
    request["named splits"] = splits_in(corpus);
  const auto divided = std::ranges::count_if(corpus.sources, [](const Source& source) {
    return source.facts.is_divided || source.facts.format == SourceFormat::Table;
  });
  if (divided > 0) request["tables and divided texts"] = divided;
  return request;
}

void check_splits(const Manifest& manifest, const Corpus& corpus, const PrepareTextOptions& options,
                  double val_fraction) {
  const auto is_empty = [&](const std::string& split) {
    return !manifest.splits.contains(split) || manifest.splits.at(split).empty();
  };
  if (is_empty("train") && is_empty("val") && is_empty("test")) refuse_empty(options);
  for (const SourceSplit split : kSourceSplits) {
    if (corpus.has(split) && is_empty(stored_name(split))) {
      fail("{}: expected some text for the split \"{}\", found none in its files",
           options.sources.front(), stored_name(split));
    }
  }
  if (val_fraction > 0 && is_empty("val")) {
    fail("{}: expected some text for validation, found none; pass --val-fraction 0 to do without",
         options.sources.front());
  }
}

/// The vocabulary that token files imply when no tokenizer is given.
TokenFormat implied_format(const Corpus& corpus) {
  const auto& sources = corpus.sources;
  const Source& first = *std::ranges::find(sources, SourceFormat::Tokens,
                                           [](const Source& s) { return s.facts.format; });
  for (const Source& source : sources) {
    if (source.facts.vocabulary_size != first.facts.vocabulary_size) {
      fail("{} and {} do not hold the same kind of tokens; name a --tokenizer for both",
           first.file.path, source.file.path);
    }
  }
  return {first.facts.vocabulary_size, first.facts.end_of_text};
}

}  // namespace

void prepare_text(const PrepareTextOptions& options, const Communicator& world) {
  check_options(options);
  const int threads = threads_for(options.threads);
  std::string definition;
  std::unique_ptr<Tokenizer> tokenizer;
  if (!options.tokenizer.empty()) {
    world.on_root([&] { definition = read_tokenizer_definition(options.tokenizer); });
    definition = world.broadcast(definition);
    tokenizer = make_tokenizer(definition, options.tokenizer);
  }

  ReadOptions reading{.text_field = options.text_field,
                      .vocabulary_size = tokenizer ? tokenizer->vocabulary_size() : 0};
  Corpus corpus =
      scan_corpus(options.sources, options.out, reading, options.shard_bytes, threads, world);
  if (options.val_fraction == 1) {
    for (Source& source : corpus.sources) source.split = SourceSplit::Val;
  }
  if (corpus.bytes() == 0) refuse_empty(options);
  if (!tokenizer && !corpus.has(SourceFormat::Tokens)) {
    definition = read_tokenizer_definition("bytes");
    tokenizer = make_tokenizer(definition, "bytes");
  }
  const TokenFormat format =
      tokenizer ? TokenFormat{tokenizer->vocabulary_size(), tokenizer->end_of_text()}
                : implied_format(corpus);
  reading.chunk_bytes = std::min(reading.chunk_bytes, corpus.shard_bytes);
  reading.vocabulary_size = format.vocabulary_size;
  reading.end_of_text = format.end_of_text;

  const bool needs_val = corpus.has(SourceSplit::Train) && !corpus.has(SourceSplit::Val);
  const double val_fraction = needs_val ? options.val_fraction : 0;
  OutputFolder out(
      options.out,
      request_of(options, corpus, tokenizer ? checksum_of(definition) : "none", val_fraction));
  if (!out.begin_unless_done(corpus.checksum_of_content(), world)) return;
  const std::string splits = splits_in(corpus);
  log::info("preparing {}{}", corpus.summary(), splits == "train" ? "" : ", as " + splits);
  if (!tokenizer) {
    log::warn("assuming a vocabulary of {}; without --tokenizer, models cannot generate text",
              format.vocabulary_size);
  }

  const TextJob job{&out, tokenizer.get(), format, reading, corpus.shard_bytes, val_fraction};
  Manifest manifest = format.manifest();
  manifest.splits = tokenize_corpus(job, corpus, threads, world);
  check_splits(manifest, corpus, options, val_fraction);
  std::map<std::string, std::string> attachments;
  if (tokenizer) attachments[std::string(TokenFormat::kTokenizerFile)] = definition;
  world.on_root([&] { out.finish(manifest, attachments); });
}

}  // namespace phasor
