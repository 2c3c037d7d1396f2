// Cuts CSV into its rows, in UTF-8, each with the packed CsvLayout for its context. It passes over
// the header, a title above that, repeats of it, and lines with nothing but delimiters. A row that
// is too large is one fault, however many lines its quoted fields have.
#pragma once

#include <memory>
#include <string_view>

#include "format/csv_layout.h"
#include "format/framing.h"

namespace weir::format {

std::unique_ptr<Framer> csv_framer(const std::shared_ptr<const CsvColumns>& columns,
                                   const SizeLimit& limit, std::string_view saved);

}  // namespace weir::format
