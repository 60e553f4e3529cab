//! Runs the program built from `benches/cub.cu` on the same keys.

use std::{
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Child, ChildStdout, Command, Stdio},
};

pub struct Cub {
    process: Child,
    replies: BufReader<ChildStdout>,
}

impl Cub {
    pub fn start(program: &Path) -> Self {
        let mut process =
            (Command::new(program).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn())
                .expect("the program built from benches/cub.cu");
        let replies = BufReader::new(process.stdout.take().unwrap());
        Self { process, replies }
    }

    /// The name and microseconds of each CUB sort that can do the job. With `offsets`, it is segmented.
    pub fn time<K: bytemuck::Pod>(
        &mut self,
        frames: &[Vec<K>],
        bits: u32,
        has_values: bool,
        offsets: &[u32],
    ) -> Vec<(String, f64)> {
        let path = std::env::temp_dir().join(format!("gpu_sort_keys_{}", std::process::id()));
        let keys = frames.concat();
        std::fs::write(
            &path,
            [bytemuck::cast_slice::<K, u8>(&keys), bytemuck::cast_slice(offsets)].concat(),
        )
        .unwrap();
        let (count, frames, has_values) = (frames[0].len(), frames.len(), u8::from(has_values));
        let requests = self.process.stdin.as_mut().unwrap();
        writeln!(
            requests,
            "{frames} {count} {bits} {has_values} {} {}",
            offsets.len(),
            path.display()
        )
        .unwrap();
        let mut reply = String::new();
        self.replies.read_line(&mut reply).unwrap();
        std::fs::remove_file(path).unwrap();
        assert!(!reply.is_empty(), "the CUB program failed");
        let timing = |word: &str| {
            word.split_once('=').map(|(name, time)| (name.to_owned(), time.parse().unwrap()))
        };
        reply.split_whitespace().filter_map(timing).collect()
    }
}
