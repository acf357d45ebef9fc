// For libraries that only have to be found.
