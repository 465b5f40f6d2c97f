// Clang includes this in every CUDA file. It stands in until cuRAND's wheel is installed.
