#pragma once

#include <memory>
#include <set>
#include <utility>

#include "ptx/mutation/alteration.h"
#include "support/errors.h"
#include "verify/draw.h"
#include "verify/launcher.h"
#include "verify/source_map.h"
#include "verify/trial.h"

namespace kvet::worker {
struct Message;
}

namespace kvet::verify {

class UnreadableSolution : public InputError {
 public:
  using InputError::InputError;
};

// The judge's side of the candidate worker. A worker that is lost is replaced when next needed.
class Candidate {
 public:
  struct Extension {
    std::string arguments;  // of load_inline, as JSON
    toolchain::Build build;
  };

  using Accept = std::function<void(worker::Message&)>;
  using Service = std::function<std::optional<worker::Message>(const worker::Message&)>;

  explicit Candidate(Launcher& launcher);
  ~Candidate();
  // With a fresh process, for the next verification. It is null if the worker is lost.
  std::unique_ptr<worker::Worker> release();

  // Runs the solution's file, which builds its extensions. Returns why it cannot be used, if so.
  std::vector<Finding> load();

  // These two construct the model first, unless it stands.
  Execution run(const Draw& drawn, const Conditions& conditions);
  HeldTensors tensors(const Setup& setup);

  // Any other request, for the model of the last run. `service` hears what the worker asks
  // meanwhile, and gives nothing for a message that is not its own.
  Execution exchange(const worker::Message& request, const Accept& accept = {},
                     const Service& service = {});
  // False once the process that loaded the solution has ended.
  bool is_loaded() const { return loaded_; }

  // On a card, with Options::is_timed. The second repeats the last timed call, untimed.
  Execution time(const Draw& drawn, const Clearing& clearing);
  Execution warm_up(int calls);

  // Checks addressing and launch limits alone, which costs the same at any size.
  Execution probe(const problem::Sizes& sizes, const Tuning& tuning, bool with_reach = false);

  struct Assembly {
    std::optional<toolchain::KernelResources> resources;
    std::string refusal;  // by ptxas
  };
  // By the ptxas that Triton brings, which knows its PTX.
  const Assembly& assemble(const TritonKernel& kernel);

  void discard_model() { model_.reset(); }
  // The next request goes to a new process.
  void restart();
  // For later requests.
  void alter(const ptx::Alteration& alteration) { alteration_ = alteration; }
  std::set<ptx::CodePlace> take_coverage() { return std::exchange(covered_, {}); }
  // Of the process that took the last request: its calls of the model, and whether they differed in
  // more than the values of their inputs.
  int calls() const { return loaded_ ? calls_ : 0; }
  bool has_changed_form() const { return forms_.size() > 1; }

  const std::vector<Extension>& builds() const { return extensions_; }
  // Of all extensions, and of these of Triton's kernels.
  std::vector<std::string> ptx_with(const std::vector<TritonKernel>& kernels) const;
  // Stands for the time that Triton has taken: the bytes of its PTX, with more for large kernels.
  double compile_work() const { return compile_work_; }
  double warp_instructions() const { return warp_instructions_; }
  // Those since the last call.
  std::vector<TunerChoice> take_choices() { return std::exchange(choices_, {}); }
  const std::set<std::string>& remarks() const { return remarks_; }
  const SourceMap& source_map() const { return source_map_; }
  const std::string& class_name() const { return class_name_; }
  const std::set<std::int64_t>& mentioned_numbers() const { return numbers_; }
  const std::vector<double>& parameter_sums() const { return parameter_sums_; }
  bool was_rescaled() const { return was_rescaled_; }  // see rescaling()
  const std::set<std::string>& compilers() const { return compilers_; }

 private:
  // Returns whether all went well; otherwise `execution` has the fault.
  bool ask(const worker::Message& request, const std::string& stage, Execution& execution,
           const Accept& accept = {}, const Service& service = {});
  bool configure(bool probe, const Conditions& conditions, Execution& execution);
  void end_process();
  bool ensure_model(const Setup& setup, Execution& execution);
  bool ensure_loaded(Execution& execution, const Tuning& tuning = {});
  std::optional<worker::Message> build_on_request(const worker::Message& question);
  void take_triton_facts(Execution& execution);
  void recover_card(Execution& execution);
  Execution located(Execution execution) const;

  Launcher& launcher_;
  std::unique_ptr<worker::Worker> worker_;
  SourceMap source_map_;
  bool loaded_ = false;
  std::optional<Setup> model_;
  int calls_ = 0;
  std::set<std::string> forms_;
  std::vector<Extension> extensions_;
  std::string class_name_;
  std::optional<Finding> failed_build_;
  std::set<std::int64_t> numbers_;
  std::vector<double> parameter_sums_;
  bool was_rescaled_ = false;
  std::set<std::string> compilers_;
  int builds_ = 0;
  std::map<problem::Sizes, Finding> timed_out_probes_;
  std::map<std::string, std::string> triton_ptx_;  // these two by a kernel's key
  std::map<std::string, Assembly> assemblies_;
  std::size_t ptx_bytes_ = 0;
  double compile_work_ = 0;
  double warp_instructions_ = 0;
  std::vector<TunerChoice> choices_;
  std::set<std::string> remarks_;
  ptx::Alteration alteration_;
  std::set<ptx::CodePlace> covered_;
};

}  // namespace kvet::verify
