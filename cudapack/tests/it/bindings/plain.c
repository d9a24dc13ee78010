typedef struct {
    int class;
    _Bool new;
} reserved;

int from_c(reserved value) { return value.class + value.new; }
