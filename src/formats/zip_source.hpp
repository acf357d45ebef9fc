#pragma once

#include <zip.h>

#include <cstdint>
#include <exception>

#include "formats/stored_array.hpp"

namespace muster::formats {

/// A source for libzip of `size` bytes, or null with `error` set. What `read` throws cannot pass through libzip, so
/// that call fails and the exception is put in `failure`, unless that is null.
zip_source_t* make_zip_source(ReadAt read, std::uint64_t size, std::exception_ptr* failure, zip_error_t& error);

/// An empty source that libzip writes a new archive to. By a file's name, it would leave a temporary file of its own
/// when the process is killed. Failures are as above.
zip_source_t* make_zip_sink(OutputFile& file, std::exception_ptr* failure, zip_error_t& error);

}  // namespace muster::formats
