// Must not link to probedyn::compiled under other settings of Eigen than the library's own.

#include "probedyn/core/types.hpp"

int main() {}
