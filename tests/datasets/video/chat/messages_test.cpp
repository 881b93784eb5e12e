#include <fmt/format.h>

#include "datasets/video/chat/llava.h"
#include "tests/support/refusal.h"

namespace phasor::test {
namespace {

/// A turn is its role's initial and its text, in brackets if it has no loss. Files stand in place.
std::string outline_of(const std::string& json) {
  const LlavaRecord record = parse_llava_record(json);
  std::string text = record.problem;
  for (const Turn& turn : record.turns) {
    text += turn.role == Role::System ? "S:" : turn.role == Role::User ? "U:" : "A:";
    text += turn.has_loss ? "" : "(";
    for (const TurnPart& part : turn.parts) {
      if (part.medium < 0) {
        text += part.text;
        continue;
      }
      const NamedMedium& medium = record.media.at(part.medium);
      text += fmt::format("[{} {}]", medium.is_video ? "video" : "image", medium.name);
    }
    text += turn.has_loss ? "|" : ")|";
  }
  return text;
}

/// A record of one question and one answer, with more keys for the record and for the answer.
std::string exchange_with(const std::string& question, const std::string& keys = "",
                          const std::string& answer_keys = "") {
  return fmt::format(R"({{{} "messages": [{{"role": "user", "content": {}}},
                          {{{} "role": "assistant", "content": "a"}}]}})",
                     keys, question, answer_keys);
}

}  // namespace

TEST_CASE("The conversations of LLaMA-Factory, TRL, LLaVA and ms-swift are read", "[annotations]") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {exchange_with(R"("q")", R"("system": "s",)"), "S:s|U:q|A:a|"},
      {exchange_with(R"("q")", R"("system": "", "tools": "[]", "audios": [], "label": true,)"),
       "U:q|A:a|"},
      {R"({"system": "s", "conversations": [{"from": "system", "value": "own"},
           {"from": "human", "value": "q"}, {"from": "gpt", "value": "a"}]})",
       "S:own|U:q|A:a|"},
      {R"({"messages": [{"role": "user", "content": "q", "weight": 0},
           {"role": "assistant", "content": "x", "weight": 0}, {"role": "user", "content": "r"},
           {"role": "assistant", "content": "y", "loss": false}, {"role": "user", "content": "t"},
           {"role": "assistant", "content": "a", "weight": 1.0}]})",
       "U:q|A:(x)|U:r|A:(y)|U:t|A:a|"},
      {R"({"messages": [{"role": "developer", "content": "s"}, {"role": "assistant", "content": "h"},
           {"role": "user", "content": "q"}, {"role": "assistant", "content": "a"}]})",
       "S:s|A:h|U:q|A:a|"},
      {R"({"messages": [{"role": "assistant", "content": "<image>is a dog"}], "images": ["d"]})",
       "A:[image d]is a dog|"},
      {R"({"system": "s", "conversation": [{"human": "q", "assistant": "a"},
                                           {"human": "r", "assistant": "b"}]})",
       "S:s|U:q|A:a|U:r|A:b|"},
      {R"({"instruction": "add", "input": "1 2", "output": 3, "history": [["q", "a"]]})",
       "U:q|A:a|U:add\n1 2|A:3|"},
      {R"({"instruction": "q", "input": "", "output": "a", "images": ["p", "r"]})",
       "U:[image p][image r]q|A:a|"},
      {R"({"system": "s", "query": "q", "response": "a"})", "S:s|U:q|A:a|"},
      {R"({"prompt": "q", "completion": " a"})", "U:q|A: a|"},
      {R"({"prompt": [{"role": "user", "content": "q"}, {"role": "assistant", "content": "x"},
           {"role": "user", "content": "r"}], "completion": [{"role": "assistant", "content": "a"}]})",
       "U:q|A:(x)|U:r|A:a|"},
      {exchange_with(R"([{"type": "image", "text": null}, {"type": "text", "text": "<image>?"}])",
                     R"("images": [{"path": "p", "bytes": null}],)"),
       "U:[image p]<image>?|A:a|"},
      {exchange_with(R"([{"type": "text", "text": "q<video>"}])", R"("videos": ["v"],)"),
       "U:q[video v]|A:a|"},
      {exchange_with(R"([{"type": "video", "video": "file:///v"}, {"type": "image", "path": "p"},
                         {"type": "image_url", "image_url": {"url": "r"}}])"),
       "U:[video /v][image p][image r]|A:a|"}};
  for (const auto& [json, expected] : cases) CHECK(outline_of(json) == expected);
}

TEST_CASE("What a conversation cannot hold is refused by name", "[annotations]") {
  const std::string q = R"("q")";
  const std::vector<std::pair<std::string, std::string>> cases{
      {exchange_with(q, R"("tools": "[{}]",)"), R"(tool calls are not supported, found "tools")"},
      {exchange_with(q, "", R"("tool_calls": [{}],)"), "turn 2: tool calls are not supported"},
      {R"({"conversations": [{"from": "observation", "value": "1"}]})", "turn 1: tool calls"},
      {R"({"prompt": "q", "chosen": "a", "rejected": "b"})", "preference pairs are not"},
      {exchange_with(q, R"("rejected_response": "b",)"), "preference pairs are not"},
      {exchange_with(q, R"("kto_tag": false,)"), "rated as bad"},
      {R"({"prompt": "q", "completion": "a", "label": false})", "rated as bad"},
      {R"({"prompt": "q", "completions": ["a"], "labels": [true]})", "rated steps"},
      {exchange_with(q, R"("audios": ["a.wav"],)"), "sounds are not supported"},
      {exchange_with(q, R"("objects": {"bbox": [[1, 2]]},)"), "boxes outside"},
      {exchange_with(q, "", R"("reasoning_content": "hm",)"), "thoughts outside"},
      {exchange_with(q, "", R"("weight": 0.5,)"), R"(in "weight", found 0.5)"},
      {exchange_with(q, "", R"("weight": 0,)"), "expected an answer to learn"},
      {exchange_with(R"([{"type": "audio"}])"), "text, image or video"},
      {exchange_with(R"([{"type": "image"}])"), "expected 0 placeholders"},
      {exchange_with(R"([{"type": "image", "url": "data:image/png;base64,AA"}])"), "a path"},
      {exchange_with(R"("<video>")", R"("videos": [["1.png", "2.png"]],)"), "a list of frames"},
      {R"({"messages": [{"role": "user", "content": "q"},
           {"role": "assistant", "content": [{"type": "image", "path": "p"}]}]})",
       "in an answer"},
      {R"({"query": "q", "response": "a", "history": ["q", "a"]})", R"(in "history")"},
      {R"({"prompt": "q"})", "turn 2: expected an answer"},
      {R"({"text": "A document."})", "phasor prepare text"}};
  for (const auto& [json, expected] : cases)
    CHECK_THAT(outline_of(json), Catch::Matchers::ContainsSubstring(expected));
}

}  // namespace phasor::test
