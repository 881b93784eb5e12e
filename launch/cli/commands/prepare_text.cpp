#include "datasets/text/prepare.h"
#include "launch/cli/command.h"
#include "launch/cli/commands/prepare_summary.h"

namespace phasor {
namespace {

class PrepareText : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {{"SRC", &sources_, "Files and folders", true},
            {"--out", &out_, "The folder to write", true},
            {"--tokenizer", &options_.tokenizer,
             "bytes (the default), a tokenizer.json or .model, its folder, or hf:OWNER/NAME"},
            {"--val-fraction", &options_.val_fraction,
             "The share to hold out when the sources have no validation split; 1 takes everything"},
            {"--text-field", &options_.text_field, "The column or JSON key to read"},
            {"--shard-bytes", &options_.shard_bytes,
             "Bytes of source per shard; 0 chooses by the size of the corpus"},
            {"--threads", &options_.threads, "Threads per rank; 0 takes all cores"},
            {"--json", &json_, "Print the summary as JSON"}};
  }

  std::string footer() const override {
    return "Reads Parquet, Arrow, JSON, JSON Lines, CSV, TSV, text files (each is one document,\n"
           "unless lines of <|endoftext|> divide it), and tokens from llm.c, nanoGPT, Megatron or\n"
           "NumPy. Files and folders named train, val or test are those splits.\n"
           "After a kill, the same command continues.";
  }

  int run(const Communicator& world) override {
    options_.sources.assign(sources_.begin(), sources_.end());
    options_.out = out_;
    prepare_text(options_, world);
    print_prepared(out_, json_, world);
    return kExitDone;
  }

 private:
  PrepareTextOptions options_;
  std::vector<std::string> sources_;
  std::string out_;
  bool json_ = false;
};

const CommandRegistration<PrepareText> registration("prepare text", "Tokenize text into shards");

}  // namespace
}  // namespace phasor
