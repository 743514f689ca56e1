#include <fmt/format.h>

#include <future>

#include "toolchain/diagnostics.h"
#include "toolchain/digest.h"
#include "toolchain/job.h"

namespace kvet::toolchain {
namespace {

// Raise this when the same inputs should give another result: new flags, other diagnostics.
constexpr const char* kRecipe = "2";
constexpr const char* kOutcome = "outcome.txt";  // no extension, so no folder, has this name
constexpr std::size_t kMostHeadersStamped = 20000;

struct Outcome {
  std::string compiler;
  Errors errors;
};

// The compiler on one line, then one line for each error: "LINE FILE MESSAGE".
std::string encode(const Outcome& outcome) {
  std::string text = outcome.compiler + "\n";
  for (const Diagnostic& error : outcome.errors) {
    text += fmt::format("{} {} {}\n", error.line, error.file, before(error.message, "\n"));
  }
  return text;
}

Outcome decode(std::string_view text) {
  Outcome outcome{std::string(before(text, "\n"))};
  for (const std::string_view line : split(after(text, "\n"), '\n')) {
    const std::string_view rest = after(line, " ");
    outcome.errors.push_back(
        {std::string(before(rest, " ")), leading_number(line), std::string(after(rest, " "))});
  }
  return outcome;
}

void stamp_headers_in(const fs::path& folder, Words& stamps) {
  std::error_code error;
  fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied,
                                         error);
  for (std::size_t seen = 0; !error && entry != end(entry); entry.increment(error)) {
    if (++seen > kMostHeadersStamped) {
      unsupported(fmt::format("the include folder {}, of more than {} files", folder.string(),
                              kMostHeadersStamped));
    }
    stamps.push_back(stamp_of(entry->path()));
  }
}

Cache::Key key_of(const Context& context, const Extension& extension,
                  const Words& include_folders) {
  const Clang* clang = context.clang();
  Cache::Key key{"extension",
                 {kRecipe, context.identity(), context.options.arch,
                  clang != nullptr ? stamp_of(clang->program) : "",
                  digest_of_folder(context.installation.share() / "toolchain"),
                  fmt::format("{} {}", extension.implicit_headers, extension.python_module),
                  digest_of(extension.host_flags), digest_of(extension.cuda_flags),
                  digest_of(extension.link_flags)}};
  for (const SourceFile& source : extension.sources())
    append(key.inputs, {source.name, source.text});
  for (const fs::path folder : include_folders) {
    if (folder.is_absolute()) stamp_headers_in(folder, key.inputs);
  }
  return key;
}

// The units that still have no object.
struct Pending {
  bool main = false;
  bool cuda = false;
};

// Clang's refusal proves nothing, unless it lacks a header that nvcc would lack too.
bool needs_real_compiler(const Job& job, const Errors& errors, const char* real_compiler) {
  if (errors.empty()) return false;
  if (!missing_header(errors.front()).empty()) refuse_if_gap(job, errors);
  if (job.context.options.compiler == CompilerChoice::clang) {
    Errors refused = errors;
    refused.front().message.insert(0, "code that Clang refuses: ");
    throw Refusal{Build::Status::unsupported, std::move(refused)};
  }
  job.context.report(fmt::format("asking {}, which is slower, as Clang stopped at: {}",
                                 real_compiler, errors.front().message));
  return true;
}

Pending compile_with_clang(const Job& job) {
  auto main = std::async(std::launch::async, compile_main_with_clang, std::cref(job));
  const Errors cuda_errors = job.extension.cuda ? compile_cuda_with_clang(job) : Errors();
  const Errors main_errors = main.get();
  return {needs_real_compiler(job, main_errors, "g++"),
          needs_real_compiler(job, cuda_errors, "nvcc")};
}

Outcome compile_for_real(const Job& job, Pending pending) {
  const std::string gcc = "g++ " + job.context.gcc.version;
  std::stop_source stop;
  std::future<Errors> cuda;
  if (pending.cuda) {
    // The stand-in may be what Clang stopped at.
    const bool clang_tried = job.context.clang() != nullptr && job.cuda_flags.unknown.empty();
    cuda = std::async(std::launch::async, compile_cuda_with_nvcc, std::cref(job),
                      clang_tried ? TorchHeader::whole : TorchHeader::lean_first, stop.get_token());
  }
  try {
    if (Errors errors = pending.main ? compile_main_with_gcc(job) : Errors(); !errors.empty()) {
      stop.request_stop();
      return {gcc, std::move(errors)};
    }
  } catch (...) {
    stop.request_stop();
    throw;
  }
  if (pending.cuda) return {"nvcc " + job.context.cuda.release(), cuda.get()};
  // The compiler of the kernels is the one to name.
  if (job.extension.cuda || !pending.main) return {"clang " + job.context.clang()->version};
  return {gcc};
}

Outcome compile_and_link(const Job& job) {
  const Pending everything{true, job.extension.cuda.has_value()};
  const Pending pending = job.context.clang() != nullptr ? compile_with_clang(job) : everything;
  Outcome outcome = compile_for_real(job, pending);
  refuse_if_gap(job, outcome.errors);
  if (!outcome.errors.empty()) return outcome;

  LinkOutcome linked = link_extension(job);
  const Pending from_clang{!pending.main, everything.cuda && !pending.cuda};
  if (!linked.certain && (from_clang.main || from_clang.cuda) &&
      needs_real_compiler(job, linked.errors, "nvcc")) {
    outcome = compile_for_real(job, from_clang);
    refuse_if_gap(job, outcome.errors);
    if (!outcome.errors.empty()) return outcome;
    linked = link_extension(job);
  }
  return {outcome.compiler, linked.errors};
}

void build_into(Build& build, const Context& context, const Extension& extension) {
  const UnitFlags host_flags = translate_host_flags(extension.host_flags);
  const CudaFlags cuda_flags = translate_cuda_flags(extension.cuda ? extension.cuda_flags : Words(),
                                                    context.options.arch, context.cuda.version);
  Words include_folders = host_flags.include_folders;
  append(include_folders, cuda_flags.include_folders);

  const auto make = [&](const Workspace& workspace) -> std::vector<fs::path> {
    context.report("compiling " + extension.name);
    fs::create_directory(workspace.path() / extension.name);
    for (const SourceFile& source : build.sources) workspace.write(source.name, source.text);
    const Outcome outcome =
        compile_and_link({context, extension, host_flags, cuda_flags, workspace});
    workspace.write(kOutcome, encode(outcome));
    if (!outcome.errors.empty()) return {kOutcome};
    if (!extension.cuda) return {kOutcome, kLibrary};
    return {kOutcome, kLibrary, kPtx};
  };
  const Cache::Entry entry =
      context.cache.obtain(key_of(context, extension, include_folders), make);

  Outcome outcome = decode(read_file(entry.folder / kOutcome));
  build.cached = !entry.fresh;
  build.compiler = std::move(outcome.compiler);
  build.errors = std::move(outcome.errors);
  if (!build.errors.empty()) return;
  build.status = Build::Status::built;
  build.library = entry.folder / kLibrary;
  if (!extension.cuda) return;
  build.ptx = entry.folder / kPtx;
  const bool is_specific = cuda_flags.arch.ends_with('a');
  build.assembler_flags = {"-arch=" + (is_specific ? cuda_flags.arch : context.options.arch)};
  if (cuda_flags.most_registers > 0) {
    build.assembler_flags.push_back(fmt::format("-maxrregcount={}", cuda_flags.most_registers));
  }
}

}  // namespace

Build build_extension(const Context& context, const nlohmann::json& arguments) {
  Build build;
  try {
    const Extension extension = compose_extension(arguments);
    build.module = extension.name;
    build.sources = extension.sources();
    build_into(build, context, extension);
  } catch (const Refusal& refusal) {
    // Not cached: a gap may be closed by installing something, or by a newer runtime.
    build.status = refusal.status;
    build.errors = refusal.errors;
  }
  return build;
}

}  // namespace kvet::toolchain
