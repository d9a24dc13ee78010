//! Calls the example's functions and launches its kernel, through the generated declarations.

include!("bindings/geo.rs");

fn main() -> Result<(), cudapack::Error> {
    let point = |x, y| geo_point { x, y };
    let map = geo_affine { xy: -2.0, yx: 2.0, shift: point(10.0, 20.0), ..Default::default() };
    let mut points = [point(0.0, 0.0), point(4.0, 0.0), point(0.0, 3.0)];
    let mut tested = [point(1.0, 1.0), point(4.0, 1.0)];
    let (mut area, mut inside, mut nearest) = (0.0, [false; 2], [9; 2]);
    let (mut bounds, mut device) = (geo_box::default(), std::ptr::null_mut());
    let (triangle, pair, bytes) = (points.as_mut_ptr(), tested.as_mut_ptr(), size_of_val(&tested));

    // SAFETY: each pointer is to as many elements as its count says.
    unsafe {
        cudapack::status(cudapack::check())?;
        let statuses = [
            geo_polygon_area(triangle, 3, &mut area),
            geo_polygon_contains(triangle, 3, pair, 2, inside.as_mut_ptr()),
            geo_nearest(triangle, 3, pair, 2, nearest.as_mut_ptr()),
            checked::geo_transform(map, triangle, 3)?,
            geo_bounds(triangle, 3, &mut bounds),
        ];
        assert_eq!(statuses, [geo_status::GEO_OK; 5]);

        cudapack::status(cudapack::alloc(&mut device, bytes))?;
        cudapack::status(cudapack::copy(device, pair.cast(), bytes))?;
        kernels::geo_transform_kernel(&cudapack::Config::new(1, 32), map, device.cast(), 2)?;
        cudapack::status(cudapack::copy(pair.cast(), device, bytes))?;
        cudapack::status(cudapack::free(device))?;
    }
    assert_eq!((area, inside, nearest), (6.0, [true, false], [0, 1]));
    assert_eq!((bounds.min.x, bounds.max.y, tested[1].x, tested[1].y), (4.0, 28.0, 8.0, 28.0));
    println!("Rust: ok");
    Ok(())
}
