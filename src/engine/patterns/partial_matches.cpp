// Stored as varints:
//
//   matches  next_start, covered, matches, the number of attempts, and each
//   attempt  start, next, deadline (signed); the shared runs, the partial matches and the best
//   match,
//            each as a count and its items
//   partial  point * 2 + is_waiting, and a run
//   run      begin - start, end - begin, before + 1, variable * 2 + is_excluded
#include "engine/patterns/partial_matches.h"

namespace weir::engine {
namespace {

void require(bool condition) {
  if (!condition) throw CorruptData("a pattern's partial matches are malformed");
}

std::int64_t read_up_to(ByteReader& in, std::int64_t most) {
  const std::uint64_t value = in.varint();
  require(most >= 0 && value <= static_cast<std::uint64_t>(most));
  return static_cast<std::int64_t>(value);
}

std::size_t read_count(ByteReader& in) {
  return read_up_to(in, static_cast<std::int64_t>(in.remaining()));
}

void save_run(const Attempt& attempt, const Run& run, ByteWriter& out) {
  out.varint(run.begin - attempt.start);
  out.varint(run.end - run.begin);
  out.varint(run.before + 1);
  out.varint(run.variable * 2 + (run.is_excluded ? 1 : 0));
}

Run load_run(const Attempt& attempt, std::size_t variables, ByteReader& in) {
  Run run;
  run.begin = attempt.start + read_up_to(in, attempt.next - attempt.start);
  run.end = run.begin + read_up_to(in, attempt.next - run.begin);
  run.before = static_cast<std::int32_t>(read_up_to(in, std::ssize(attempt.shared)) - 1);
  const std::int64_t label = read_up_to(in, static_cast<std::int64_t>(2 * variables) + 1);
  run.variable = static_cast<Variable>(label / 2);
  run.is_excluded = label % 2 != 0;
  require(run.begin == run.end || run.variable < variables);
  return run;
}

}  // namespace

void Attempt::compact() {
  if (shared.empty()) return;
  constexpr std::int32_t kUnused = -2;
  std::vector<std::int32_t> places(shared.size(), kUnused);
  const auto each_head = [&](auto visit) {
    for (PartialMatch& each : partial) visit(each.last);
    if (best) visit(*best);
  };
  each_head([&](const Run& head) {
    for (auto i = head.before; i != Run::kFirst && places[i] == kUnused; i = shared[i].before)
      places[i] = 0;
  });
  const auto relink = [&](Run& run) {
    if (run.before != Run::kFirst) run.before = places[run.before];
  };
  std::int32_t kept = 0;
  for (std::size_t i = 0; i < shared.size(); ++i) {
    if (places[i] == kUnused) continue;
    relink(shared[kept] = shared[i]);
    places[i] = kept++;
  }
  shared.resize(compacted = kept);
  each_head(relink);
}

std::size_t PartialMatches::bytes() const {
  std::size_t total = attempts.capacity() * sizeof(Attempt);
  for (const Attempt& each : attempts)
    total += each.partial.capacity() * sizeof(PartialMatch) + each.shared.capacity() * sizeof(Run);
  return total;
}

void PartialMatches::save(ByteWriter& out) {
  for (const std::int64_t number : {next_start, covered, matches, std::ssize(attempts)})
    out.varint(number);
  for (Attempt& attempt : attempts) {
    attempt.compact();
    out.varint(attempt.start);
    out.varint(attempt.next);
    out.signed_varint(attempt.deadline);
    out.varint(attempt.shared.size());
    for (const Run& run : attempt.shared) save_run(attempt, run, out);
    out.varint(attempt.partial.size());
    for (const PartialMatch& each : attempt.partial) {
      out.varint(each.point * 2 + (each.is_waiting ? 1 : 0));
      save_run(attempt, each.last, out);
    }
    out.varint(attempt.best ? 1 : 0);
    if (attempt.best) save_run(attempt, *attempt.best, out);
  }
}

void PartialMatches::load(ByteReader& in, const Automaton& automaton, std::size_t variables,
                          Position first, Position end) {
  next_start = read_up_to(in, end);
  covered = read_up_to(in, end);
  matches = read_up_to(in, kNever - 1);
  attempts.resize(read_count(in));
  for (Attempt& attempt : attempts) {
    attempt.start = read_up_to(in, end - 1);
    attempt.next = read_up_to(in, end);
    attempt.deadline = in.signed_varint();
    require(attempt.start >= first && attempt.next >= attempt.start);
    for (std::size_t count = read_count(in); count > 0; --count)
      attempt.shared.push_back(load_run(attempt, variables, in));
    for (std::size_t count = read_count(in); count > 0; --count) {
      const std::int64_t state =
          read_up_to(in, static_cast<std::int64_t>(2 * automaton.points()) - 1);
      attempt.partial.push_back({static_cast<Automaton::Point>(state / 2), state % 2 != 0,
                                 load_run(attempt, variables, in)});
    }
    if (read_up_to(in, 1) != 0) attempt.best = load_run(attempt, variables, in);
  }
  require(next_start >= first);
}

}  // namespace weir::engine
