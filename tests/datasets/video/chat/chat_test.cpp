#include <random>

#include "datasets/video/chat/chat_template.h"
#include "tests/datasets/text/tokenizers/sample_pieces.h"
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

/// Stands for a template of ChatML, with `opening` before a conversation without a system turn.
ChatRenderer chatml_renderer(const std::string& opening, const std::string& before_reply = "") {
  return [=](const std::vector<Conversation>& talks) {
    std::vector<std::optional<std::string>> texts;
    for (const Conversation& talk : talks) {
      std::string text = talk[0].role == Role::System ? "" : opening;
      for (const Turn& turn : talk) {
        const bool replies = turn.role == Role::Assistant;
        const char* role = replies ? "assistant" : turn.role == Role::User ? "user" : "system";
        text += fmt::format("<|im_start|>{}\n{}{}<|im_end|>\n", role, replies ? before_reply : "",
                            turn.parts[0].text);
      }
      texts.emplace_back(text + (talk.back().role == Role::User ? "<|im_start|>assistant\n" : ""));
    }
    return texts;
  };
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

TEST_CASE("A reply without loss is context, and the assistant may speak first", "[chat]") {
  Conversation talk{said(Role::Assistant, "H"), said(Role::User, "Q"), said(Role::Assistant, "A")};
  talk[0].has_loss = false;
  CHECK(transcript_of(chat_of({"chatml"}), talk) ==
        "{<|im_start|>}assistant\nH{<|im_end|>}\n{<|im_start|>}user\nQ{<|im_end|>}\n"
        "{<|im_start|>}assistant\n«A{<|im_end|>}»\n");
  CHECK(transcript_of(chat_of({"llama2", "S"}), talk) ==
        "{<s>}[INST] <<SYS>>\nS\n<</SYS>> [/INST] H {</s>}{<s>}[INST] Q [/INST]« A {</s>}»");
}

TEST_CASE("Qwen3 learns the thoughts of the last reply, and forgets earlier ones", "[chat]") {
  const Conversation talk{said(Role::User, "Q"), said(Role::Assistant, "<think>\nT\n</think>\n\nA"),
                          said(Role::User, "R"), said(Role::Assistant, "<think>U</think>B")};
  CHECK(transcript_of(chat_of({"qwen3"}), talk) ==
        "{<|im_start|>}user\nQ{<|im_end|>}\n{<|im_start|>}assistant\n«A{<|im_end|>}»\n"
        "{<|im_start|>}user\nR{<|im_end|>}\n{<|im_start|>}assistant\n"
        "«{<think>}\nU\n{</think>}\n\nB{<|im_end|>}»\n");
  CHECK(transcript_of(chat_of({.format = "qwen3", .reads_thoughts = false}), talk)
            .ends_with("{<think>}\n\n{</think>}\n\n«<think>U</think>B{<|im_end|>}»\n"));
}

TEST_CASE("A template gets the format that writes the same, or is refused", "[chat]") {
  const auto match = [](const ChatRenderer& render) {
    const ChatOptions options = match_chat(render, tokenizer_with_marks(), "template");
    return options.format + ":" + options.system.value_or("-");
  };
  const auto system = [](const std::string& text) {
    return "<|im_start|>system\n" + text + "<|im_end|>\n";
  };
  CHECK(match(chatml_renderer("")) == "chatml:-");
  CHECK(match(chatml_renderer(system("Put a < b in \\boxed{}."))) ==
        "chatml:Put a < b in \\boxed{}.");
  REQUIRE_REFUSED(match(chatml_renderer("<s>")), "template: the chat template writes \"<s>");
  REQUIRE_REFUSED(match(chatml_renderer("", "Well, ")), "the nearest format, chatml, writes");
  REQUIRE_REFUSED(match(chatml_renderer(system("One.") + system("Two."))), "the nearest format");
}

TEST_CASE("An exported template is known without being run, until it is edited", "[chat]") {
  const auto tokenizer = tokenizer_with_marks();
  const std::string system = "\"Be\" %}\n{{ brief }}";
  for (const std::string& name : chat_format_names()) {
    const std::string text = write_chat_template(chat_of({name, system}, tokenizer));
    const std::optional<ChatOptions> options = exported_chat(text, tokenizer);
    REQUIRE(options);
    CHECK((options->format == name && options->system == system));
    CHECK_FALSE(exported_chat(text + "Well,", tokenizer));
  }
}

TEST_CASE("Of several templates, the default one counts", "[chat]") {
  Json config = Json::parse(R"({"chat_template": [{"name": "tools", "template": "a"}]})");
  REQUIRE_REFUSED(chat_template_in(config, "config"), "one named \"default\"");
  config["chat_template"].push_back({{"name", "default"}, {"template", "b"}});
  CHECK(chat_template_in(config, "config") == "b");
}

}  // namespace phasor::test
