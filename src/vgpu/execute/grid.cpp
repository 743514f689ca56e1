// Threads run batches of blocks ahead, in any order, until one is done or needs the turn: the right
// to touch what other blocks may. One thread at a time then commits batches in order, which gives
// each the turn. A block that stalls in its turn is parked, and later blocks get theirs.
// The blocks of a cluster do all this as one.
#include "vgpu/execute/grid.h"

#include <fmt/format.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "vgpu/execute/cluster.h"
#include "vgpu/execute/float_environment.h"
#include "vgpu/execute/plan.h"

namespace kvet::vgpu {
namespace {

using Outcome = Block::Outcome;

// About what it costs to start a thread. Short launches start none.
constexpr std::uint64_t kInstructionsPerNewThread = 20'000;
constexpr std::size_t kMaxUncommitted = 4096;
constexpr std::size_t kMaxAwaitingTurnPerThread = 16;

// How far a batch ran ahead depends on timing. If it overran the budget, the launch therefore ends
// at the last of these that was within it. They are taken as the instruction count doubles.
struct Checkpoint {
  Log log;
  Finding place;
};

struct Batch {
  Log log;
  std::vector<Checkpoint> checkpoints;
  std::unique_ptr<Cluster> awaiting_turn;
};

class Grid {
 public:
  explicit Grid(const LaunchContext& context)
      : context_(context),
        plan_(context),
        budget_(context.launch.instruction_budget != 0 ? context.launch.instruction_budget
                                                       : ~std::uint64_t{0}),
        budget_left_(budget_) {}

  LaunchResult run() {
    if (context_.out_of_memory) {
      end_with(locate_entry(FindingKind::kOutOfMemory, 0), "no memory for the kernel's parameters");
    } else {
      work(true);
    }
    for (std::thread& helper : helpers_) helper.join();
    if (error_) {
      try {
        std::rethrow_exception(error_);
      } catch (const std::bad_alloc&) {
        end_with(locate_entry(FindingKind::kUnsupported, 0),
                 "the host has too little memory for this kernel's registers and stacks");
      }
    }
    return collect();
  }

 private:
  void work(bool is_caller) {
    const DefaultFloatEnvironment environment;
    std::unique_ptr<Cluster> block;
    std::unique_lock lock(mutex_);
    try {
      while (wait_for_room(lock)) {
        const std::uint64_t number = next_batch_++;
        if (!block && !idle_.empty()) {
          block = std::move(idle_.back());
          idle_.pop_back();
        }
        lock.unlock();
        if (!block) block = std::make_unique<Cluster>(context_);
        Batch batch = run_ahead(number, block, is_caller);
        lock.lock();
        awaiting_turn_ += batch.awaiting_turn != nullptr;
        uncommitted_.emplace(number, std::move(batch));
        commit_in_order(lock);
      }
    } catch (...) {
      if (!lock.owns_lock()) lock.lock();
      error_ = std::current_exception();
      stopped_ = true;
    }
    if (block) idle_.push_back(std::move(block));
    room_.notify_all();
  }

  bool has_room(std::size_t share) const {
    return uncommitted_.size() < kMaxUncommitted / share &&
           awaiting_turn_ < kMaxAwaitingTurnPerThread * plan_.threads / share;
  }

  bool wait_for_room(std::unique_lock<std::mutex>& lock) {
    const auto is_over = [&] { return stopped_ || next_batch_ == plan_.batches; };
    room_.wait(lock, [&] { return is_over() || has_room(1); });
    return !is_over();
  }

  Batch run_ahead(std::uint64_t number, std::unique_ptr<Cluster>& block, bool is_caller) {
    Batch batch;
    const std::uint64_t first = number * plan_.batch_size;
    const std::uint64_t end = std::min(first + plan_.batch_size, plan_.blocks);
    std::uint64_t position = first;
    const auto take_next = [&] {
      return position < end ? std::optional(plan_.block(position++)) : std::nullopt;
    };
    if (plan_.lets_cancel) block->cancel_next = take_next;
    while (const auto next = take_next()) {
      block->start(*next);
      Outcome outcome = Outcome::kPaused;
      while (outcome == Outcome::kPaused) {
        const std::uint64_t before = batch.log.instructions;
        outcome = run_block(*block, batch.log);
        if (is_caller) add_helpers(batch.log.instructions - before);
        if (stopped_ || batch.log.instructions > budget_left_) return batch;
        if (outcome == Outcome::kPaused &&
            (batch.checkpoints.empty() ||
             batch.log.instructions >= 2 * batch.checkpoints.back().log.instructions)) {
          batch.checkpoints.push_back({batch.log, block->locate_pause(FindingKind::kBudget)});
        }
      }
      if (outcome == Outcome::kFinished) continue;
      if (outcome == Outcome::kNeedsTurn) batch.awaiting_turn = std::move(block);
      break;
    }
    return batch;
  }

  Outcome run_block(Cluster& block, Log& log) const {
    Outcome outcome = block.run(log);
    // A probe writes nothing, so no other block can end the wait.
    if (outcome == Outcome::kStalled && context_.settings.probe) outcome = Outcome::kPaused;
    const bool abandon =
        outcome == Outcome::kAbandoned ||
        (outcome == Outcome::kPaused && block.instructions() > plan_.block_allowance);
    log.abandoned_blocks += abandon;
    return abandon ? Outcome::kFinished : outcome;
  }

  void add_helpers(std::uint64_t instructions) {
    caller_instructions_ += instructions;
    while (may_add_helpers_ && helpers_.size() + 1 < plan_.threads &&
           caller_instructions_ / kInstructionsPerNewThread > helpers_.size()) {
      try {
        helpers_.emplace_back([this] { work(false); });
      } catch (const std::system_error&) {
        may_add_helpers_ = false;  // the threads that there are will do
      }
    }
  }

  void commit_in_order(std::unique_lock<std::mutex>& lock) {
    // While one thread commits a batch, no other finds the next one to be due.
    while (!stopped_ && !uncommitted_.empty() && uncommitted_.begin()->first == next_commit_) {
      Batch batch = std::move(uncommitted_.extract(uncommitted_.begin()).mapped());
      if (batch.awaiting_turn) {
        --awaiting_turn_;
        if (has_room(2)) room_.notify_all();
      }
      const bool is_slow = batch.awaiting_turn || !parked_.empty();
      if (is_slow) lock.unlock();
      commit(batch);
      if (is_slow) lock.lock();
      std::ranges::move(retired_, std::back_inserter(idle_));
      retired_.clear();
      ++next_commit_;
    }
    if (has_room(2)) room_.notify_all();
  }

  void commit(Batch& batch) {
    if (batch.log.instructions > budget_left_) {
      Checkpoint last{{}, locate_entry(FindingKind::kBudget, next_commit_ * plan_.batch_size)};
      for (Checkpoint& checkpoint : batch.checkpoints) {
        if (checkpoint.log.instructions <= budget_left_) last = std::move(checkpoint);
      }
      log_.append(std::move(last.log));
      return end_over_budget(std::move(last.place));
    }
    append(batch.log);
    if (batch.awaiting_turn) take_turn(std::move(batch.awaiting_turn));
    const bool is_last = next_commit_ + 1 == plan_.batches;
    while (!stopped_ && parked_.size() >= (is_last ? 1 : plan_.resident_blocks)) {
      std::unique_ptr<Cluster> block = std::move(parked_.front());
      parked_.pop_front();
      take_turn(std::move(block));
    }
  }

  void take_turn(std::unique_ptr<Cluster> block) {
    block->has_turn = true;
    Log log;
    Outcome outcome = Outcome::kPaused;
    while (outcome == Outcome::kPaused && !stopped_) {
      outcome = run_block(*block, log);
      const bool over_budget = log.instructions > budget_left_;
      append(log);
      if (over_budget && !log_.fatal) {
        end_over_budget(outcome == Outcome::kFinished
                            ? locate_entry(FindingKind::kBudget, next_commit_)
                            : block->locate_pause(FindingKind::kBudget));
      }
    }
    if (outcome == Outcome::kStalled) {
      parked_.push_back(std::move(block));
    } else {
      retired_.push_back(std::move(block));
    }
  }

  void append(Log& log) {
    budget_left_ -= std::min<std::uint64_t>(log.instructions, budget_left_);
    log_.append(std::move(log));
    if (log_.fatal) stopped_ = true;
  }

  Finding locate_entry(FindingKind kind, std::uint64_t position) const {
    const Program& program = context_.program;
    return {.kind = kind,
            .kernel = context_.kernel.display_name,
            .source = context_.line_of(program.ops[program.segments[program.entry].converged].site),
            .block = context_.block_at(context_.block_of(plan_.block(position), 0))};
  }

  void end_over_budget(Finding place) {
    log_.instructions = budget_;
    end_with(std::move(place),
             fmt::format("still running when its {} warp instructions were spent", budget_));
  }

  void end_with(Finding finding, std::string message) {
    finding.message = std::move(message);
    finding.fatal = true;
    log_.fatal = std::move(finding);
    stopped_ = true;
  }

  std::optional<SourceLine> find_tf32() const {
    const std::vector<Site>& sites = context_.program.sites;
    const auto found = std::ranges::find_if(sites, [](const Site& site) {
      const auto& body = site.function->body;
      return site.instruction < body.size() &&
             (std::ranges::count(body[site.instruction].types, ptx::Type::kTf32) > 0 ||
              body[site.instruction].has("kind::tf32"));
    });
    if (found == sites.end()) return std::nullopt;
    return context_.line_of(found - sites.begin());
  }

  LaunchResult collect() {
    LaunchResult result{
        .warp_instructions = log_.instructions,
        .output = std::move(log_.output),
        .writable = context_.writable_allocations(),
        .has_atomics = std::ranges::count(context_.program.accesses, AccessKind::kAtomic,
                                          &AccessSite::kind) > 0,
        .tf32 = find_tf32(),
        .abandoned_blocks = log_.abandoned_blocks};
    for (Log::Entry& entry : log_.entries) result.findings.push_back(std::move(entry.finding));
    if (log_.fatal) {
      result.findings.push_back(std::move(*log_.fatal));
      return result;  // what had been written by then depends on timing
    }
    decltype(Cluster::writers) writers;
    for (const auto& block : idle_) writers.merge(block->writers);
    for (const auto& [allocation, site] : writers) {
      if (result.writers.size() < kMaxWriters)
        result.writers.push_back({allocation, context_.line_of(site)});
    }
    return result;
  }

  const LaunchContext& context_;
  const Plan plan_;
  const std::uint64_t budget_;
  std::atomic<std::uint64_t> budget_left_;
  std::atomic<bool> stopped_ = false;

  // The calling thread's own.
  std::vector<std::thread> helpers_;
  std::uint64_t caller_instructions_ = 0;
  bool may_add_helpers_ = true;

  // The committing thread's own.
  Log log_;
  std::deque<std::unique_ptr<Cluster>> parked_;
  std::vector<std::unique_ptr<Cluster>> retired_;

  std::mutex mutex_;  // guards the rest
  std::condition_variable room_;
  std::uint64_t next_batch_ = 0;
  std::uint64_t next_commit_ = 0;
  std::map<std::uint64_t, Batch> uncommitted_;
  std::size_t awaiting_turn_ = 0;
  std::vector<std::unique_ptr<Cluster>> idle_;
  std::exception_ptr error_;
};

}  // namespace

LaunchResult run_grid(const LaunchContext& context) { return Grid(context).run(); }

}  // namespace kvet::vgpu
