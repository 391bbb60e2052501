//! A guest for tests. Its `action` argument makes it succeed, fail or misbehave in a chosen way.

use std::{
    env, fs,
    hash::{BuildHasher, RandomState},
    hint::black_box,
    io::{self, Read, Write},
    net::TcpStream,
    process, thread,
    time::Duration,
};

fn main() {
    let arguments = io::read_to_string(io::stdin()).unwrap();
    let field = |name: &str| {
        let value = arguments.split(&format!("\"{name}\":")).nth(1).unwrap_or_default();
        value.trim_start_matches('"').split(['"', ',', '}']).next().unwrap_or_default()
    };
    let amount: usize = field("amount").parse().unwrap_or(0);
    let target = field("target");
    match field("action") {
        "" => echo(&arguments),
        "sleep" => {
            thread::sleep(Duration::from_millis(amount as u64));
            echo(&arguments);
        }
        "sleep_on_first_attempt" => {
            if env::var("SKILLET_ATTEMPT").unwrap() == "1" {
                thread::sleep(Duration::from_millis(amount as u64));
            }
            echo(&arguments);
        }
        "spin" => loop {
            black_box(0);
        },
        "allocate" => loop {
            black_box(vec![1_u8; 1 << 20].leak());
        },
        "recurse" => drop(black_box(recurse::<1>(0))),
        "recurse_with_large_frames" => drop(black_box(recurse::<4096>(0))),
        "panic" => panic!("the probe gave up"),
        "flood_stdout" => loop {
            io::stdout().write_all(&[b'x'; 4096]).unwrap();
        },
        "log" => {
            eprintln!("first words{}last words", " and more".repeat(amount));
            echo(&arguments);
        }
        "not_json" => println!("hello"),
        "rows" => println!("{{\"rows\":[{}]}}", vec!["\"行数据\""; amount].join(",")),
        "read_file" => println!("{:?}", fs::read_to_string(target).unwrap()),
        "write_file" => fs::write(target, "written").unwrap(),
        "copy_file" => {
            let (mut from, mut to) =
                (fs::File::open(target).unwrap(), fs::File::create("/out/副本 <b>.html").unwrap());
            let mut piece = vec![0; 1 << 20];
            while let count @ 1.. = from.read(&mut piece).unwrap() {
                to.write_all(&piece[..count]).unwrap();
            }
            println!(r#"{{"copy":"/out/副本 <b>.html","nonce":{}}}"#, RandomState::new().hash_one(0));
        }
        "read_variable" => println!("{:?}", env::var(target).unwrap()),
        "list_variables" => println!("{:?}", env::vars().map(|(name, _)| name).collect::<Vec<_>>()),
        "connect" => drop(TcpStream::connect(target).unwrap()),
        "survive_denial" => println!("{}", fs::read(target).is_err()),
        "fail" => {
            println!(r#"{{"kind":"{target}","code":"{}","message":"Which city?"}}"#, field("code"));
            process::exit(1);
        }
        _ => process::exit(3),
    }
}

/// Prints the arguments with a random nonce. Two outputs with the same nonce therefore come from the same run.
fn echo(arguments: &str) {
    let (key, attempt) = (env::var("SKILLET_IDEMPOTENCY_KEY").unwrap(), env::var("SKILLET_ATTEMPT").unwrap());
    // A larger number would get MCP's advice on long integers.
    let nonce = RandomState::new().hash_one(0) >> 11;
    println!(r#"{{"arguments":{arguments},"key":"{key}","attempt":{attempt},"nonce":{nonce}}}"#);
}

fn recurse<const FRAME: usize>(depth: u64) -> Vec<u8> {
    let frame = black_box([depth as u8; FRAME]);
    let deeper = if black_box(true) { recurse::<FRAME>(depth + 1) } else { Vec::new() };
    black_box(&frame);
    deeper
}
