#include <csignal>
#include <cstdio>
#include <memory>
#include <system_error>

#include "launch/tools/convert/import.h"
#include "platform/core/error.h"
#include "platform/core/process.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

/// The script's status when the template is at fault.
constexpr int kTemplateFailed = 3;

/// Earlier versions of jinja2 have known ways out of the sandbox.
constexpr const char* kJinjaScript = R"python(
import json, re, resource, signal, sys
import jinja2, jinja2.ext, jinja2.sandbox

if [int(n) for n in re.findall("[0-9]+", jinja2.__version__)] < [3, 1, 6]:
    sys.exit("found jinja2 " + jinja2.__version__)

class Declined(Exception):
    pass

class Generation(jinja2.ext.Extension):
    tags = {"generation"}

    def parse(self, parser):
        next(parser.stream)
        return jinja2.nodes.Scope(parser.parse_statements(("name:endgeneration",), True))

def raise_exception(message):
    raise Declined

def strftime_now(form):
    raise ValueError("its prompt changes with the date")

def render(template, variables):
    try:
        text = template.render(variables)
    except Declined:
        return None
    if len(text) > 65536:
        raise ValueError("it writes more than 65,536 characters")
    return text.encode().decode()

text, cases = json.load(open(int(sys.argv[1]), "rb"))
sandbox = jinja2.sandbox.ImmutableSandboxedEnvironment(
    trim_blocks=True, lstrip_blocks=True, extensions=[Generation, "jinja2.ext.loopcontrols"])
sandbox.globals.update(raise_exception=raise_exception, strftime_now=strftime_now)
sandbox.filters["tojson"] = lambda value, **how: json.dumps(value, **{"ensure_ascii": False, **how})
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
signal.alarm(10)
try:
    template = sandbox.from_string(text)
    print(json.dumps([render(template, variables) for variables in cases]))
except Exception as error:
    line = f"line {error.lineno}: " if isinstance(error, jinja2.TemplateSyntaxError) else ""
    print(line + ascii(error)[:300])
    sys.exit(3)
)python";

ProcessResult run_jinja_script(const std::string& request) {
  // The child inherits the descriptor. A template can be longer than an argument may be.
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::tmpfile(), std::fclose);
  if (!file || std::fwrite(request.data(), 1, request.size(), file.get()) != request.size() ||
      std::fseek(file.get(), 0, SEEK_SET) != 0)
    throw std::system_error(errno, std::generic_category(), "temporary file");
  try {
    // Without -I, Python would import from the current folder, which may be a download.
    return Process({"python3", "-I", "-c", kJinjaScript, std::to_string(fileno(file.get()))})
        .wait();
  } catch (const UserError& error) {
    return {.status = 1, .err = error.what()};
  }
}

}  // namespace

std::vector<std::optional<std::string>> render_jinja(const std::string& text, const Json& variables,
                                                     const std::string& origin) {
  const ProcessResult result = run_jinja_script(dump_json(Json::array({text, variables})));
  if (result.status == 128 + SIGALRM) fail("{}: the chat template runs for over 10 s", origin);
  if (result.status == kTemplateFailed)
    fail("{}: the chat template fails: {}", origin, trim(result.out));
  if (result.status != 0) {
    fail(
        "{}: to check the chat template, put a python3 on PATH that has jinja2 3.1.6 or later, as "
        "a virtual environment does after `pip install jinja2` ({:.300})",
        origin, split(trim(result.err), '\n').back());
  }
  std::vector<std::optional<std::string>> texts;
  for (const Json& one : parse_json(result.out, "the output of python3"))
    texts.push_back(one.is_string() ? std::optional(one.get<std::string>()) : std::nullopt);
  if (texts.size() != variables.size()) fail("{}: python3 did not render the template", origin);
  return texts;
}

}  // namespace phasor
