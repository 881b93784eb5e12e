#include "datasets/text/prepare.h"
#include "launch/cli/command.h"
#include "launch/cli/commands/prepare_summary.h"

namespace phasor {
namespace {

class PrepareText : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {{"SRC", &options_.sources, "Files and folders", true},
            {"--out DIR", &options_.out, "Output folder", true},
            {"--tokenizer NAME", &options_.tokenizer,
             "bytes (the default), a tokenizer.json or .model, its folder, or hf:OWNER/NAME"},
            {"--val-fraction X", &options_.val_fraction,
             "Fraction to use for validation if the sources have no such split; 1 takes all"},
            {"--text-field NAME", &options_.text_field, "Column or JSON key to read"},
            {"--shard-bytes N", &options_.shard_bytes, "Bytes of source per shard; 0 is automatic"},
            {"--threads N", &options_.threads, "Threads per rank; 0 uses all cores"},
            {"--json", &json_, "Print the summary as JSON"}};
  }

  std::string footer() const override {
    return "Reads Parquet, Arrow, JSON, JSON Lines, CSV, TSV, text files (one document each, "
           "unless lines of <|endoftext|> divide them), and tokens from llm.c, nanoGPT, Megatron "
           "or NumPy. Files and folders named train, val or test are those splits.\n"
           "If it is interrupted, the same command resumes.";
  }

  int run(const Communicator& world) override {
    prepare_text(options_, world);
    print_prepared(options_.out, json_, world);
    return kExitDone;
  }

 private:
  PrepareTextOptions options_;
  bool json_ = false;
};

const CommandRegistration<PrepareText> registration("prepare text", "Tokenize text into shards");

}  // namespace
}  // namespace phasor
