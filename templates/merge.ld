/* Optional tables that go stale when objects are merged and their symbols renumbered. */
SECTIONS { /DISCARD/ : { *(.llvm_addrsig .llvm.call-graph-profile .sframe) } }
