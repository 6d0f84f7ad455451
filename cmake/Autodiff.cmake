# The component `autodiff`. Its code is part of libridable, so it is always found.
set(ridable_autodiff_FOUND TRUE)
if(NOT TARGET ridable::autodiff)
  add_library(ridable::autodiff INTERFACE IMPORTED GLOBAL)
  target_link_libraries(ridable::autodiff INTERFACE ridable::ridable)
endif()
