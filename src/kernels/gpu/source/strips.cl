// How the lines of a tiled product's operand lie. A "line" is a row of the left operand, or a column of the right one.

STRUCT(StripSteps) {
    INDEX(line);
    INDEX(depth);
    INDEX(is_along_depth);  // whether elements lie closer together that way
};
