# An array's record and memory, the pins that keep them in place, and ways to reach elements.
library_sources += files(
  'access.c',
  'array.c',
  'hold.c',
  'owned_pin.c',
  'part.c',
  'pin.c',
  'placement.c',
  'remote_record.c',
  'resend.c',
  'storage.c',
  'transfer.c',
  'view.c',
  'visit.c',
)
