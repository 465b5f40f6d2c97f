use warpvet_ir::device::DEVICES;
use warpvet_ir::text::parse;

fn refusal(head: &str, grid: [u32; 3], block: [u32; 3], dynamic_shared: u64) -> Option<String> {
    let kernel = parse(&format!("kernel \"k\" {head}\nstart:\nexit")).unwrap();
    DEVICES[0].check_launch(&kernel, grid, block, dynamic_shared).err()
}

#[test]
fn a_launch_at_the_limits_is_allowed() {
    let shared = "\nobject @tile shared bytes(49152)";
    assert_eq!(refusal(shared, [i32::MAX as u32, 65535, 65535], [16, 1, 64], 179 << 10), None);
}

#[test]
fn a_refusal_names_the_limit() {
    let one = [1; 3];
    for (head, grid, block, dynamic_shared, expected) in [
        ("", [0, 1, 1], one, 0, "gridDim.x is 0"),
        ("spelling(opencl)", one, [1, 1, 65], 0, "get_local_size(2) is 65"),
        ("", one, [32, 33, 1], 0, "1056 threads"),
        ("max_threads(128)", one, [256, 1, 1], 0, "launch bound allows 128"),
        ("block(8, 8, 1)", one, [64, 1, 1], 0, "requires [8, 8, 1]"),
        ("\nobject @tile shared bytes(49153)", one, one, 0, "static shared"),
        ("\nobject @tile shared bytes(1)", one, one, 227 << 10, "232449 bytes of shared"),
        ("\nobject @table constant bytes(65537)", one, one, 0, "constant memory"),
    ] {
        let message = refusal(head, grid, block, dynamic_shared).unwrap();
        assert!(message.contains(expected), "{message}");
    }
}
