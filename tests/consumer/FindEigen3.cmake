# Many projects carry an old module of this name, which sets no version and defines no target.
set(Eigen3_FOUND TRUE)
