// A computer has one address space.
#pragma once
#define PGM_P const char*
#define pgm_read_byte(address) (*(address))
