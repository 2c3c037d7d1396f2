// Which of the server's functions a kernel can stand in for.
#pragma once

#include <optional>

#include "engine/kernels/kernel.h"
#include "pg/server.h"

namespace weir::pg {

// Raises, for a type that no kernel takes.
engine::Scalar scalar_of(Oid type);

// What a function computes under that collation, if the engine has a kernel for it. Raises.
std::optional<engine::Signature> kernel_signature(Oid function, Oid collation);

}  // namespace weir::pg
