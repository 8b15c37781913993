// The entry point for Catch2 2. Version 3 comes with its own.
#define CATCH_CONFIG_MAIN
#include <catch2/catch.hpp>
