"""The posterior of the memory's mean and width, integrated on an adaptive grid."""
