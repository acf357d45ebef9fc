#pragma once

namespace muster {

/// The width of the terminal that stderr goes to; 0 if it goes elsewhere, or to one that cannot redraw a line.
int stderr_columns();

}  // namespace muster
