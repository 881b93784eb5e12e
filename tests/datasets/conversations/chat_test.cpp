#include <random>

#include "datasets/conversations/chat_template.h"
#include "tests/datasets/tokenizers/sample_pieces.h"
#include "tests/support/folder.h"
#include "tests/support/refusal.h"

namespace phasor::test {
namespace {

/// SentencePiece's, with no space after a token, and with the marks of every format.
std::shared_ptr<const Tokenizer> tokenizer_with_marks(bool special = true) {
  const Folder folder;
  const SamplePieces sample;
  Json config{{"legacy", false}, {"add_prefix_space", false}};
  size_t id = SamplePieces::kFirstPiece + sample.pieces.size();
  for (const char* mark : {"<|im_start|>", "<|im_end|>", "<think>", "</think>", "<|begin_of_text|>",
                           "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"})
    config["added_tokens_decoder"][std::to_string(id++)] = {{"content", mark},
                                                            {"special", special}};
  folder.write("tokenizer_config.json", config.dump());
  return make_tokenizer(read_tokenizer_definition(folder.write("a.model", sample.file()).string()),
                        "marks");
}

Chat chat_of(const ChatOptions& options,
             std::shared_ptr<const Tokenizer> tokenizer = tokenizer_with_marks()) {
  return {options, std::move(tokenizer), Config({}, "chat.toml")};
}

Turn said(Role role, std::string text) { return {role, {TurnPart{std::move(text)}}}; }

/// Named tokens stand in braces, media as #N, and what is learned between « and ».
std::string transcript_of(const Chat& chat, const Conversation& conversation) {
  const auto [ids, supervised] = chat.encode(conversation);
  REQUIRE(ids.size() == supervised.size());
  std::string text;
  for (size_t i = 0; i < ids.size(); ++i) {
    const bool learned = supervised[i] != 0;
    if (learned && (i == 0 || supervised[i - 1] == 0)) text += "«";
    const std::string name =
        ids[i] < 0 ? fmt::format("#{}", -1 - ids[i]) : chat.tokenizer().decode({&ids[i], 1});
    text += chat.tokenizer().token_named(name) ? "{" + name + "}" : name;
    if (learned && (i + 1 == ids.size() || supervised[i + 1] == 0)) text += "»";
  }
  return text;
}

}  // namespace

TEST_CASE("Each chat format writes its markup, and only replies are learned", "[chat]") {
  const Conversation talk{said(Role::System, "S"),
                          {Role::User, {TurnPart{.medium = 0}, TurnPart{"\nQ"}}},
                          said(Role::Assistant, "A"),
                          said(Role::User, "R "),
                          said(Role::Assistant, "B")};
  const auto header = [](const std::string& role) {
    return "{<|start_header_id|>}" + role + "{<|end_header_id|>}\n\n";
  };
  const std::string llama3 = "S{<|eot_id|>}" + header("user") + "#0\nQ{<|eot_id|>}" +
                             header("assistant") + "«A{<|eot_id|>}»" + header("user") +
                             "R{<|eot_id|>}" + header("assistant") + "«B{<|eot_id|>}»";
  const std::string chatml =
      "{<|im_start|>}system\nS{<|im_end|>}\n{<|im_start|>}user\n#0\nQ{<|im_end|>}\n"
      "{<|im_start|>}assistant\n«A{<|im_end|>}»\n{<|im_start|>}user\nR {<|im_end|>}\n"
      "{<|im_start|>}assistant\n";
  const std::map<std::string, std::string> expected{
      {"simple", "{<|begin_of_text|>}S\n#0\nQ\n«A{</s>}»R\n«B{</s>}»"},
      {"plain", "{<|begin_of_text|>}#0«A{</s>}B{</s>}»"},
      {"vicuna", "{<s>}S USER: #0\nQ ASSISTANT:« A{</s>}»USER: R  ASSISTANT:« B{</s>}»"},
      {"llama2",
       "{<s>}[INST] <<SYS>>\nS\n<</SYS>>\n\n#0\nQ [/INST]« A {</s>}»{<s>}[INST] R [/INST]« B "
       "{</s>}»"},
      {"llama3", "{<|begin_of_text|>}" + header("system") + llama3},
      {"llama3.1", "{<|begin_of_text|>}" + header("system") +
                       "Cutting Knowledge Date: December 2023\nToday Date: 26 Jul 2024\n\n" +
                       llama3},
      {"chatml", chatml + "«B{<|im_end|>}»\n"},
      {"qwen3", chatml + "{<think>}\n\n{</think>}\n\n«B{<|im_end|>}»\n"}};
  for (const std::string& name : chat_format_names())
    CHECK(transcript_of(chat_of({name}), talk) == expected.at(name));
}

TEST_CASE("The system prompt is the conversation's, the config's or the format's", "[chat]") {
  const Conversation question{said(Role::User, "Q")};
  CHECK(transcript_of(chat_of({"vicuna"}), question).starts_with("{<s>}A chat between a curious"));
  CHECK(transcript_of(chat_of({"vicuna", "C"}), question) == "{<s>}C USER: Q ASSISTANT:");
  CHECK(transcript_of(chat_of({"vicuna", ""}), question) == "{<s>}USER: Q ASSISTANT:");
  CHECK(transcript_of(chat_of({"vicuna", "C"}), {said(Role::System, "S"), question[0]}) ==
        "{<s>}S USER: Q ASSISTANT:");
  REQUIRE_REFUSED(chat_of({}).encode({question[0], said(Role::System, "S")}), "only first");
}

TEST_CASE("Whatever is said, a question's ids start the answer's, and no text is a mark",
          "[chat]") {
  const std::vector<std::string> words{
      " ", "\n", "a", "b", "ab", "é", "<s>", "</s>", "<|im_end|>", "<|eot_id|>", "<|im_start|>"};
  std::mt19937 random(7);
  const auto text = [&] {
    std::string joined;
    for (size_t count = random() % 6; count > 0; --count) joined += words[random() % words.size()];
    return joined;
  };
  for (const bool special : {true, false}) {
    const auto tokenizer = tokenizer_with_marks(special);
    for (const std::string& name : chat_format_names()) {
      const Chat chat = chat_of({name}, tokenizer);
      const auto marks = [&](const Conversation& talk) {
        return std::ranges::count_if(chat.encode(talk).ids,
                                     [&](int32_t id) { return chat.format().marks_turns(id); });
      };
      const auto expected_marks = marks({said(Role::User, "a"), said(Role::Assistant, "a")});
      for (int trial = 0; trial < 30; ++trial) {
        const Conversation talk{said(Role::User, text()), said(Role::Assistant, text())};
        CAPTURE(name, talk[0].parts[0].text, talk[1].parts[0].text);
        const std::vector<int32_t> asked = chat.encode({talk[0]}).ids;
        const auto [ids, supervised] = chat.encode(talk);
        REQUIRE(std::ranges::mismatch(asked, ids).in1 == asked.end());
        REQUIRE(std::ranges::find(supervised, 1) - supervised.begin() == std::ssize(asked));
        REQUIRE(marks(talk) == expected_marks);
      }
    }
  }
}

TEST_CASE("A reply ends at its format's token, and is trimmed", "[chat]") {
  const Chat chat = chat_of({"chatml"});
  std::vector<int32_t> ids = chat.tokenizer().encode("\n é b\u00a0");
  ids.insert(ids.end(), {*chat.tokenizer().token_named("<|im_end|>"), ids.back()});
  CHECK(chat.reply_text(ids) == "é b");
  CHECK(chat.ends_reply(*chat.tokenizer().token_named("</s>")));
  CHECK_FALSE(chat.ends_reply(*chat.tokenizer().token_named("<think>")));
}

TEST_CASE("The simple format serves a tokenizer that others refuse", "[chat]") {
  const std::shared_ptr<const Tokenizer> bytes =
      make_tokenizer(read_tokenizer_definition("bytes"), "bytes");
  CHECK(transcript_of(chat_of({}, bytes), {said(Role::User, "Q"), said(Role::Assistant, "A")}) ==
        "{<|endoftext|>}Q\n«A{<|endoftext|>}»");
  REQUIRE_REFUSED(chat_of({"chatml"}, bytes), "chat.format needs the token <|im_start|>");
}

TEST_CASE("A template is recognised by its markup, and a model without one by its name", "[chat]") {
  const auto found = [](std::string_view text, const std::string& name = "model") {
    const std::optional<ChatOptions> options = recognise_chat(text, {name});
    return options ? options->format + ":" + options->system.value_or("-") : "unknown";
  };
  const std::string chatml =
      R"({{ '<|im_start|>system\n' + first + '<|im_end|>' }}{{ '<|im_start|>assistant\n' }})";
  CHECK(found(chatml) == "chatml:-");
  CHECK(found(chatml + "{{ '<|im_start|>system\r\nIt\\'s me.<|im_end|>' }}") == "chatml:It's me.");
  CHECK(found(chatml + R"({% if not enable_thinking %}<think>\n\n</think>\n\n)") == "qwen3:-");
  CHECK(found(chatml + R"(<|im_start|>assistant\n<think>\n)") == "unknown");
  CHECK(found("[INST] {{ text }} [/INST]") == "unknown");
  CHECK(found("", "Vicuna-7B-v1.5") == "vicuna:-");
  CHECK(found("\n", "Llama-2-7b-chat-hf") == "llama2:-");
  CHECK(found("", "Llama-2-7b-hf") == "simple:-");
  for (const std::string& name : chat_format_names())
    CHECK(found(write_chat_template(chat_of({name, "\"Be\" %}\n{{ brief }}"}))) ==
          name + ":\"Be\" %}\n{{ brief }}");
  CHECK(
      chat_template_in(Json::parse(
          R"({"chat_template": [{"name": "tools", "template": "a"}, {"name": "default", "template": "b"}]})")) ==
      "b");
}

}  // namespace phasor::test
