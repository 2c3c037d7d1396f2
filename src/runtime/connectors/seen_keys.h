// For the option `dedup_key`: what a stream has taken, as 128-bit hashes in the table _seen_keys.
// All of it raises.
#pragma once

#include <span>

#include "connector/definition.h"

namespace weir::runtime {

// Notes these values as seen, and returns whether they are new. The note shares the fate of the
// subtransaction.
bool note_key(const connector::Definition& definition, std::span<const format::Field> key);

// Called only after a delivery. A feed that stays the same for long thus keeps its keys.
void forget_old_keys(const connector::Definition& definition);

}  // namespace weir::runtime
