// Values of the type weir.model, and this process's cache of the models compiled from them. This
// folder has the rest of what weir.predict() needs of the server.
//
// A value is a version, the 128-bit XXH3 of a PMML document, and that document in UTF-8. The hash
// is both its checksum and its key in the cache, so a known model is found without detoasting it.
#pragma once

#include <memory>

#include "engine/models/model.h"
#include "pg/error.h"

namespace weir::pg {

using SharedModel = std::shared_ptr<const engine::models::Model>;

// All of this throws.

// The document is not checked. The result is in the current memory context.
Datum model_value(std::string_view utf8);
std::string_view document_of(Datum value);

// `origin` is the relation that a named model is in. One that is in use is never evicted.
SharedModel compiled_model(Datum value, Oid origin = InvalidOid);

// Whether a document is one that we can score with; if not, says why.
void check_document(std::string_view utf8);

[[noreturn]] void throw_as_server_error(const engine::models::ModelError& error);

// Runs `body`, and gives a ModelError its SQLSTATE.
template <typename Body>
auto with_model_errors(Body body) {
  try {
    return body();
  } catch (const engine::models::ModelError& error) {
    throw_as_server_error(error);
  }
}

}  // namespace weir::pg
