#include "runner/slurm/dispatcher.hpp"
#include "pipeline/size.hpp"
#include "runner/progress.hpp"
#include "runner/slurm/batches.hpp"
#include "runner/slurm/commands.hpp"
#include "runner/slurm/job_folder.hpp"
#include "runner/slurm/ledger.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <random>
#include <thread>

#include <strata/core/words.hpp>

namespace strata::slurm {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using State = Outcome::State;

constexpr std::size_t most_losses = 3;
/// NFS may take a minute to show a file that was written elsewhere.
constexpr auto longest_file_delay = 90s;
/// What a task costs at least, since it has to be read and stored, and may have no estimate.
constexpr double least_seconds = 0.1;
/// A controller serves many users, so a long run asks it seldom: after a twentieth of its time so
/// far, within these bounds.
constexpr auto shortest_poll_interval = 500ms;
constexpr auto longest_poll_interval = 30s;
constexpr auto tick_interval = 100ms;
/// How long a run that has no jobs goes on offering them to a Slurm that is busy or full.
constexpr auto longest_refusal = 1h;

/// The tasks of one job.
using Batch = std::vector<std::size_t>;

struct Job {
  std::vector<std::size_t> tasks;
  Shares running;
  std::size_t journal_offset = 0;
  bool has_journal_ended = false, is_over = false;
  std::optional<Clock::time_point> completed;
};

struct Array {
  ArrayId id = 0;
  std::vector<Job> jobs;
  std::vector<std::size_t> after_success; ///< Earlier arrays.
  bool is_broken = false; ///< It has lost a job, so Slurm cancels those that wait for its success.
};

/// The same work has the same name, by which a later run finds the jobs of one that was killed.
std::string job_name(const Run& run) {
  std::string keys = run.cache.folder();
  for (const std::size_t task : run.selected) {
    keys += run.plan.tasks[task].key.hex();
  }
  return "strata-" + Digest::of(keys).hex().substr(0, 10);
}

std::string advice_on(const std::string& state, const fs::path& log) {
  if (state == "TIMEOUT") {
    return "Raise --time.";
  }
  if (state == "OUT_OF_MEMORY") {
    return "Raise --memory.";
  }
  if (exists(log) || state == "CANCELLED") {
    return fmt::format("Its log is {}.", log.string());
  }
  return fmt::format("It left no log in {}. Do the nodes share that folder? If not, choose another "
                     "with --cache.",
                     log.parent_path().string());
}

class Dispatcher {
public:
  Dispatcher(Run& run, const Submission& submission, Observer& observer)
      : run_(run), plan_(run.plan), submission_(submission), settings_(submission.settings),
        observer_(observer), name_(job_name(run)), slurm_(name_, settings_),
        folder_(run.cache.jobs_folder() / fmt::format("{}-{:08x}", name_, std::random_device()())),
        ledger_(run, observer), jobs_at_once_(settings_.array_size) {}
  Dispatcher(const Dispatcher&) = delete;

  ~Dispatcher() {
    run_.keys.share_traces({});
    try {
      if (ledger_.is_busy() || may_have_strays_ || (!arrays_.empty() && is_stopped())) {
        slurm_.cancel_all();
      }
    } catch (const std::exception& error) {
      observer_.note(fmt::format("{} Jobs may remain, under the name {}.", error.what(), name_));
    }
    if (std::error_code ignored; !are_logs_wanted_) {
      fs::remove_all(folder_.path(), ignored);
    }
  }

  void run() {
    if (ledger_.unsubmitted().empty()) {
      return;
    }
    folder_.write_orders({.working_folder = fs::current_path(),
                          .cache = run_.cache.folder(),
                          .pipeline = *plan_.pipeline.document->location.source,
                          .overrides = submission_.overrides,
                          .stages = submission_.stages,
                          .cores = settings_.cores,
                          .memory = settings_.memory ? parse_size(*settings_.memory, "") : 0});
    run_.keys.share_traces(folder_.get_trace_directory());
    const Clock::time_point start = Clock::now();
    while (!is_stopped() && (submission_.keep_going || run_.count(State::failed) == 0)) {
      const bool is_all_submitted = submit_all();
      if (is_all_submitted && !ledger_.is_busy()) {
        return;
      }
      show_for(std::clamp<Clock::duration>((Clock::now() - start) / 20, shortest_poll_interval,
                                           longest_poll_interval));
      if (ledger_.is_busy()) {
        last_busy_ = Clock::now();
        poll();
      }
    }
  }

private:
  bool is_stopped() const { return run_.stop.is_requested(); }

  /// Returns false if Slurm refused something.
  bool submit_all() {
    const std::size_t first_new = arrays_.size();
    std::optional<Refusal> refusal;
    try {
      if (!has_taken_over_) {
        slurm_.cancel_all(); // The jobs of a run that was killed.
        has_taken_over_ = true;
      }
      for (const std::vector<std::size_t>& stage : ledger_.unsubmitted()) {
        submit_stage(stage);
      }
    } catch (const Refusal& error) {
      refusal = error;
    }
    tell_of_arrays_from(first_new);
    if (refusal) {
      put_up_with(*refusal);
    }
    return !refusal;
  }

  void tell_of_arrays_from(std::size_t first) {
    std::size_t jobs = 0;
    std::size_t tasks = 0;
    for (const Array& array : std::span(arrays_).subspan(first)) {
      jobs += array.jobs.size();
      for (const Job& job : array.jobs) {
        tasks += job.tasks.size();
      }
    }
    if (jobs > 0) {
      observer_.note(fmt::format("Submitted {} in {}, named {}.", counted(tasks, "task"),
                                 counted(jobs, "job"), name_));
    }
  }

  /// Throws it on only if no job lives, so that a refusal never costs work.
  void put_up_with(const Refusal& refusal) {
    const bool is_hopeless =
        refusal.cause == Refusal::Cause::lasting || Clock::now() - last_busy_ > longest_refusal;
    if (is_hopeless && !ledger_.is_busy() && !is_stopped()) {
      throw Error(refusal.what());
    }
    why_idle_ = "waiting for Slurm to take more jobs";
    if (told_refusals_.insert(refusal.what()).second) {
      observer_.note(fmt::format("{}\nIt will be tried again.", refusal.what()));
    }
  }

  /// A stage is one array, unless the cluster takes fewer jobs at once.
  void submit_stage(const std::vector<std::size_t>& tasks) {
    const double length = settings_.batch_seconds * static_cast<double>(settings_.cores);
    std::vector<double> seconds;
    for (const std::size_t task : tasks) {
      const double least = least_seconds + (ledger_[task].is_alone ? length : 0);
      seconds.push_back(std::max(plan_.tasks[task].value->estimate.seconds, least));
    }
    std::vector<Batch> jobs = batches(seconds, length, settings_.array_size);
    for (Batch& job : jobs) {
      std::ranges::transform(job, job.begin(), [&](std::size_t place) { return tasks[place]; });
    }
    std::span<const Batch> rest = jobs;
    while (!rest.empty()) {
      const std::size_t count = std::min(jobs_at_once_, rest.size());
      try {
        submit_array(rest.first(count));
      } catch (const Refusal& refusal) {
        if (refusal.cause == Refusal::Cause::too_many_jobs) {
          jobs_at_once_ = std::max<std::size_t>(count / 2, 1);
        }
        may_have_strays_ = may_have_strays_ || refusal.cause == Refusal::Cause::busy;
        throw;
      }
      jobs_at_once_ = std::min(2 * jobs_at_once_, settings_.array_size);
      rest = rest.subspan(count);
    }
  }

  void submit_array(std::span<const Batch> jobs) {
    Array array;
    std::vector<std::size_t> tasks;
    std::vector<JobFolder::Keys> keys;
    for (const Batch& job : jobs) {
      array.jobs.push_back({.tasks = job});
      keys.emplace_back();
      for (const std::size_t task : job) {
        tasks.push_back(task);
        keys.back().push_back(plan_.tasks[task].key.hex());
      }
    }
    // A refused array keeps its number, with no jobs: Slurm may have taken it all the same.
    const std::size_t number = arrays_.size();
    arrays_.emplace_back();
    ArrayRequest request{.size = keys.size(),
                         .command = submission_.program,
                         .log_prefix = folder_.path() / fmt::format("{}_", number)};
    if (request.command.empty()) {
      request.command.push_back(install_prefix() / "bin/strata");
    }
    request.command.insert(request.command.end(), {"work", folder_.path(), std::to_string(number)});
    for (const std::size_t earlier : ledger_.arrays_before(tasks)) {
      if (arrays_[earlier].is_broken) {
        request.after_end.push_back(arrays_[earlier].id);
      } else {
        request.after_success.push_back(arrays_[earlier].id);
        array.after_success.push_back(earlier);
      }
    }
    folder_.write_array(number, keys);
    array.id = slurm_.submit(request);
    for (const std::size_t task : tasks) {
      ledger_[task].array = number;
    }
    arrays_[number] = std::move(array);
  }

  /// A submission that timed out may have gone through, and would do its tasks a second time.
  void cancel_strays(const JobStates& states) const {
    std::set<ArrayId> strays;
    for (const auto& [job, state] : states) {
      if (!state.has_ended()) {
        strays.insert(job.first);
      }
    }
    for (const Array& array : arrays_) {
      strays.erase(array.id);
    }
    for (const ArrayId stray : strays) {
      slurm_.cancel(stray);
    }
  }

  void show_for(Clock::duration time) {
    Shares running;
    for (const Array& array : arrays_) {
      for (const Job& job : array.jobs) {
        running.insert(job.running.begin(), job.running.end());
      }
    }
    const Clock::time_point end = Clock::now() + time;
    while (Clock::now() < end && !is_stopped()) {
      if (running.empty()) {
        observer_.waiting(why_idle_);
      } else {
        observer_.tick(running);
      }
      std::this_thread::sleep_for(tick_interval);
    }
  }

  void poll() {
    JobStates states;
    try {
      states = slurm_.states();
      if (may_have_strays_) {
        cancel_strays(states);
      }
    } catch (const Error& error) { // A busy controller times out now and then.
      why_idle_ = error.what();
      return;
    }
    why_idle_ = "waiting for Slurm";
    for (std::size_t array = 0; array < arrays_.size(); ++array) {
      for (std::size_t job = 0; job < arrays_[array].jobs.size(); ++job) {
        if (arrays_[array].jobs[job].is_over || is_stopped()) {
          continue;
        }
        const auto known = states.find({arrays_[array].id, job});
        follow(array, job, known == states.end() ? std::nullopt : std::optional(known->second));
      }
    }
  }

  /// Without a state, the job has ended and Slurm has forgotten it.
  void follow(std::size_t array, std::size_t index, const std::optional<JobState>& state) {
    Job& job = arrays_[array].jobs[index];
    if (state && state->state == "PENDING") {
      if (state->reason != "Dependency" && state->reason != "None") {
        why_idle_ = fmt::format("waiting in Slurm's queue ({})", state->reason);
      }
      return;
    }
    for (const Event& event : folder_.read_events(array, index, job.journal_offset)) {
      hear(job, event);
    }
    const bool is_all_here =
        job.has_journal_ended && std::ranges::all_of(job.tasks, [&](std::size_t task) {
          return !run_.outcomes[task].is_done() || run_.keys.is_cached(task);
        });
    if (state && state->state == "COMPLETED" && !job.completed) {
      job.completed = Clock::now();
    }
    // The files of a job that ended well are given time to show.
    const bool is_given_up = job.completed ? Clock::now() - *job.completed > longest_file_delay
                                           : !state || state->has_ended();
    if (is_all_here || is_given_up) {
      close(array, index, state ? state->state : "gone");
    }
  }

  void hear(Job& job, const Event& event) {
    const auto task = ledger_.find(event.key);
    if (!task) {
      job.has_journal_ended = event.type == Event::Type::end;
    } else if (event.type == Event::Type::running) {
      job.running[*task] = event.share;
    } else {
      job.running.erase(*task);
      ledger_.conclude(*task, {event.type == Event::Type::done ? State::computed : State::failed, 0,
                               event.error});
    }
  }

  /// Frees a job's unfinished tasks to be submitted again, and counts the loss against those that
  /// may have caused it.
  void close(std::size_t number, std::size_t index, const std::string& state) {
    Array& array = arrays_[number];
    Job& job = array.jobs[index];
    job.is_over = true;
    const Shares running = std::exchange(job.running, {});
    const bool was_dropped = job.journal_offset == 0 &&
                             std::ranges::any_of(array.after_success, [&](std::size_t earlier) {
                               return arrays_[earlier].is_broken;
                             });
    if (!job.has_journal_ended) {
      array.is_broken = true;
      if (!was_dropped) {
        observer_.note(fmt::format("Job {}_{}, of '{}', was lost ({}).", array.id, index,
                                   plan_.name(plan_.tasks[job.tasks[0]].stage_index), state));
      }
    }
    for (const std::size_t task : job.tasks) {
      ledger_[task].array.reset();
      ledger_[task].is_alone = ledger_[task].is_alone || running.contains(task);
      const bool is_suspect = running.empty() ? !was_dropped : running.contains(task);
      if (run_.outcomes[task].state == State::waiting && is_suspect &&
          (!job.has_journal_ended || ledger_.has_inputs(task)) &&
          ledger_.count_loss(task) >= most_losses) {
        are_logs_wanted_ = true;
        ledger_.conclude(
            task, {State::failed, 0,
                   Error(fmt::format("Its job was lost {} times, the last as {}. {}", most_losses,
                                     state, advice_on(state, folder_.log(number, index))))});
      }
    }
  }

  Run& run_;
  const Plan& plan_;
  const Submission& submission_;
  const SlurmSettings& settings_;
  Observer& observer_;
  const std::string name_;
  Commands slurm_;
  const JobFolder folder_;
  Ledger ledger_;
  std::vector<Array> arrays_;
  std::string why_idle_ = "waiting for Slurm";
  std::size_t jobs_at_once_; ///< Halved when Slurm finds them too many, and doubled when not.
  Clock::time_point last_busy_ = Clock::now();
  std::set<std::string> told_refusals_;
  bool has_taken_over_ = false, may_have_strays_ = false, are_logs_wanted_ = false;
};

} // namespace

void dispatch(Run& run, const Submission& submission, Observer& observer) {
  Dispatcher(run, submission, observer).run();
}

} // namespace strata::slurm
