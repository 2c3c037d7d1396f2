#include "runtime/workers/desk.h"

#include "engine/bytes.h"

namespace weir::runtime {
namespace {

// A batch that is larger stays with the worker.
constexpr std::size_t kTrayBytes = std::size_t{2} << 20U;

std::string bytes_of(const Job& job) {
  std::string bytes;
  engine::ByteWriter out(bytes);
  out.fixed(job.step);
  out.fixed(job.began_at);
  out.sized(job.snapshot);
  out.varint(job.queries.size());
  for (const Job::Query& query : job.queries) out.fixed(query);
  out.fixed(job.stream);
  for (const std::string_view stored : job.stored) out.sized(stored);
  return bytes;
}

Job job_in(std::string_view bytes) {
  engine::ByteReader in(bytes);
  Job job;
  job.step = in.fixed<uint64>();
  job.began_at = in.fixed<TimestampTz>();
  job.snapshot = in.sized();
  job.queries.resize(in.varint());
  for (Job::Query& query : job.queries) query = in.fixed<Job::Query>();
  job.stream = in.fixed<Oid>();
  while (in.remaining() > 0) job.stored.push_back(in.sized());
  return job;
}

}  // namespace

// A tray's state says who may touch the rest of it: the assistant while it is taken or abandoned,
// nobody while it is offered, and otherwise the worker.
struct Desk::Shared {
  struct Tray {
    std::atomic<State> state = kFree;
    std::atomic<uint64> turn = 0;
    std::size_t job_bytes = 0;
    Reply reply;
    alignas(engine::Word) std::array<char, kTrayBytes> bytes;
    engine::Word address = engine::to_word(bytes.data());  // in the worker

    bool move(State from, State to) { return state.compare_exchange_strong(from, to); }
  };

  PGPROC* worker = MyProc;
  std::atomic<uint64> step = 0;
  std::array<Tray, kTrays> trays;
};

std::unique_ptr<Desk> Desk::create() {
  return std::make_unique<Desk>(pg::call([] {
    dsm_segment* segment = dsm_create(sizeof(Shared), 0);
    auto* shared = new (dsm_segment_address(segment)) Shared;
    // For a worker that exits within a step.
    on_dsm_detach(
        segment,
        [](dsm_segment*, Datum at) { reinterpret_cast<Shared*>(DatumGetPointer(at))->step = 0; },
        PointerGetDatum(shared));
    return segment;
  }));
}

std::unique_ptr<Desk> Desk::attach(dsm_handle handle) {
  dsm_segment* segment = pg::call([&] { return dsm_attach(handle); });
  return segment == nullptr ? nullptr : std::make_unique<Desk>(segment);
}

// Neither of these can fail.
Desk::Desk(dsm_segment* segment)
    : segment_(segment), shared_(*static_cast<Shared*>(dsm_segment_address(segment))) {
  dsm_pin_mapping(segment);
}

Desk::~Desk() { dsm_detach(segment_); }

PGPROC* Desk::worker() const { return shared_.worker; }
std::atomic<uint64>& Desk::step() const { return shared_.step; }
Desk::State Desk::state(int tray) const { return shared_.trays[tray].state; }
const Reply& Desk::reply(int tray) const { return shared_.trays[tray].reply; }

int Desk::count(State state) const {
  return static_cast<int>(std::ranges::count_if(
      shared_.trays, [&](const Shared::Tray& tray) { return tray.state == state; }));
}

int Desk::load() const { return kTrays - count(kFree) - count(kDone); }
bool Desk::has_room() const { return count(kFree) > 0; }

std::optional<int> Desk::offer(const Job& job) {
  const std::string bytes = bytes_of(job);
  for (int i = 0; i < kTrays && bytes.size() <= kTrayBytes; ++i) {
    Shared::Tray& tray = shared_.trays[i];
    if (tray.state != kFree) continue;
    tray.job_bytes = bytes.copy(tray.bytes.data(), bytes.size());
    tray.turn = ++offers_;
    tray.state = kOffered;
    return i;
  }
  return std::nullopt;
}

void Desk::clear(int tray) {
  Shared::Tray& given = shared_.trays[tray];
  if (!given.move(kOffered, kFree) && !given.move(kTaken, kAbandoned)) given.state = kFree;
}

std::optional<Desk::Taken> Desk::take() {
  for (;;) {
    Shared::Tray* first = nullptr;
    for (Shared::Tray& tray : shared_.trays) {
      if (tray.state == kOffered && (first == nullptr || tray.turn < first->turn)) first = &tray;
    }
    if (first == nullptr) return std::nullopt;
    if (first->move(kOffered, kTaken)) {
      return Taken{static_cast<int>(first - shared_.trays.data()),
                   job_in({first->bytes.data(), first->job_bytes})};
    }
  }
}

engine::Parcel Desk::parcel(int tray) const {
  Shared::Tray& taken = shared_.trays[tray];
  return {std::as_writable_bytes(std::span(taken.bytes)), taken.address};
}

void Desk::finish(int tray, const Reply& reply) {
  Shared::Tray& taken = shared_.trays[tray];
  taken.reply = reply;
  if (taken.move(kTaken, kDone)) return SetLatch(&shared_.worker->procLatch);
  taken.state = kFree;
}

}  // namespace weir::runtime
