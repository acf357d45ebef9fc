#!/usr/bin/env -S sed -E -f
# Marks a C header's comments for Doxygen. The first one describes the file.
1s|^/\* |/** \\file\n * |
s|^( *)/\* |\1/** |
s|([;,{] +)/\* |\1/**< |
