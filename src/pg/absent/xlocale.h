// A server that was built with glibc before 2.26, as conda-forge's are, asks for this header.
#pragma once

#include <locale.h>
