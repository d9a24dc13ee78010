use api::*;

unsafe extern "C" fn is_seven(_: *const std::ffi::c_char, value: i32, _: *mut std::ffi::c_void) -> bool {
    value == 7
}

fn main() {
    assert_eq!((LIMIT, GREETING, SCALE, Unused::UNUSED_SECOND.value, Mode::Off.value), (64, "hello", 0.1, 9, -1));
    assert_eq!(Named { r#in: 1, r#type: 2, ..Named::default() }.r#type, 2);
    unsafe {
        let counter = counter_new(5);
        assert_eq!((counter_next(counter), twice_int32(4), twice_double(0.25)), (5, 8, 0.5));
        counter_free(counter);
        assert!(visit(Some(is_seven), std::ptr::null_mut()));
        assert_eq!(widen(swap_halves(5, __half2 { x: narrow(1.0), y: narrow(2.0) }).x), 2.0);
        assert_eq!((checked::fail(0), checked::fail(1).unwrap_err().to_string()), (Ok(9), "bad é".into()));
        let launched = kernels::plain_kernel(&cudapack::Config::new(1, 1), std::ptr::null_mut());
        assert_eq!(launched, cudapack::status(cudapack::check()));
        assert_eq!(variables::factors().map(drop), launched);
    }
    println!("done");
}
