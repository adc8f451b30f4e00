//! The fuzz targets work, and what they have found stays mended.

#[path = "../../fuzz/exercises/mod.rs"]
mod exercises;

#[test]
fn each_target_reads_a_sound_input_and_refuses_a_damaged_one() {
    for trace in 0..5 {
        exercises::database_bytes(&[trace]).unwrap();
    }
    assert!(exercises::database_bytes(&[0, 100, 0, 0, 0xff]).is_err(), "the first page has no such type");
    // The second table's fifth column counts a process's accesses, and the third edge is -1.
    let refusal = exercises::database_values(&[0, 1, 4, 0, 0, 0, 0, 1, 2]).unwrap_err();
    assert!(refusal.to_string().contains("is damaged"), "{refusal}");
    exercises::import(b" L 00401000,4\n").unwrap();
    assert!(exercises::import(b"dear diary\n").is_err());
}
