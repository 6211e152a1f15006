//! File contents, compressed and named by their SHA-256. A blob's modification time is when it was last stored.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use tempfile::NamedTempFile;
use zstd::bulk::{Compressor, Decompressor};

use crate::hash::Hashing;
use crate::{Error, Hash, Result, create_private_dir};

/// zstd's fastest regular level: a blob is written on every edit and seldom read.
const LEVEL: i32 = 1;
/// No write in progress leaves its temporary file alone for this long.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

const SMALL_BYTES: u64 = 1 << 20;

/// Setting one of these up costs more than a small file does.
static COMPRESSORS: Mutex<Vec<Compressor<'static>>> = Mutex::new(Vec::new());
static DECOMPRESSORS: Mutex<Vec<Decompressor<'static>>> = Mutex::new(Vec::new());
const POOL_SIZE: usize = 2;

pub struct Blobs {
    pub(crate) dir: PathBuf,
}

#[derive(Debug)]
pub struct StoredBlob {
    pub hash: Hash,
    /// The space it takes on disk.
    pub bytes: u64,
    pub stored_at: SystemTime,
}

impl Blobs {
    pub fn put(&self, bytes: &[u8]) -> Result<Hash> {
        let hash = Hash::of(bytes);
        // A power cut can leave anything under the name of a small blob.
        if !(self.renew(&hash) && (bytes.len() as u64 >= SMALL_BYTES || self.get(&hash)?.is_some())) {
            let mut temp = self.temp()?;
            let packed = pooled(&COMPRESSORS, || Compressor::new(LEVEL), |packer| packer.compress(bytes));
            packed.and_then(|packed| temp.as_file_mut().write_all(&packed)).map_err(Error::at(&self.dir))?;
            self.keep(temp, &hash, bytes.len() as u64)?;
        }
        Ok(hash)
    }

    /// Stores a stream in constant memory. Gives its hash and length.
    pub fn put_reader(&self, reader: impl Read) -> Result<(Hash, u64)> {
        let mut temp = self.temp()?;
        let mut reader = Hashing::new(reader);
        zstd::stream::copy_encode(&mut reader, temp.as_file_mut(), LEVEL).map_err(Error::at(&self.dir))?;
        let hash = reader.hash();
        self.keep(temp, &hash, reader.length)?;
        Ok((hash, reader.length))
    }

    /// Marks a blob as just stored, which keeps it from being collected. False if there is none.
    pub fn renew(&self, hash: &Hash) -> bool {
        let path = self.path(hash);
        // A power cut can leave an empty file under the name.
        File::open(&path).and_then(|file| file.set_modified(SystemTime::now())).is_ok()
            && fs::metadata(&path).is_ok_and(|metadata| metadata.len() > 0)
    }

    /// `None` if the blob was collected or is damaged.
    pub fn get(&self, hash: &Hash) -> Result<Option<Vec<u8>>> {
        if let Some(bytes) = self.get_small(hash) {
            return Ok(Some(bytes));
        }
        let Some(mut reader) = self.reader(hash)? else { return Ok(None) };
        let mut bytes = Vec::new();
        match reader.read_to_end(&mut bytes) {
            Ok(_) => Ok(Some(bytes)),
            Err(error) if error.raw_os_error().is_some() => Err(Error::at(&self.path(hash))(error)),
            Err(_) => {
                // Out of the way, so that the next `put` of this content mends it.
                let _ = fs::remove_file(self.path(hash));
                Ok(None)
            }
        }
    }

    /// The short way, for a sound blob that was stored in one piece and so states its length.
    fn get_small(&self, hash: &Hash) -> Option<Vec<u8>> {
        let mut packed = Vec::with_capacity(16 << 10);
        File::open(self.path(hash)).ok()?.take(SMALL_BYTES).read_to_end(&mut packed).ok()?;
        let length = zstd::zstd_safe::get_frame_content_size(&packed).ok()?.filter(|&length| length < SMALL_BYTES)?;
        let bytes = pooled(&DECOMPRESSORS, Decompressor::new, |unpacker| unpacker.decompress(&packed, length as usize));
        bytes.ok().filter(|bytes| Hash::of(bytes) == *hash)
    }

    /// Streams a blob in constant memory. The last read fails if the content does not match its name.
    pub fn reader(&self, hash: &Hash) -> Result<Option<impl Read + use<>>> {
        let path = self.path(hash);
        match File::open(&path).and_then(zstd::Decoder::new) {
            Ok(reader) => Ok(Some(Verified(Hashing::new(reader), *hash))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Error::at(&path)(error)),
        }
    }

    /// Every blob. Temporary files that a crash left behind are removed on the way.
    pub fn list(&self) -> Result<Vec<StoredBlob>> {
        let entries = match fs::read_dir(&self.dir) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(Error::at(&self.dir))?,
        };
        let mut blobs = Vec::new();
        for entry in entries.flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            let stored_at = metadata.modified().map_err(Error::at(&self.dir))?;
            if let Some(hash) = entry.file_name().to_str().and_then(Hash::from_hex) {
                blobs.push(StoredBlob { hash, bytes: metadata.blocks() * 512, stored_at });
            } else if stored_at.elapsed().is_ok_and(|age| age > ABANDONED_AFTER) {
                let _ = fs::remove_file(entry.path());
            }
        }
        Ok(blobs)
    }

    /// Removes a blob unless it was stored again since it was listed. Says whether it did.
    pub fn remove(&self, blob: &StoredBlob) -> Result<bool> {
        let path = self.path(&blob.hash);
        let aside = path.with_extension("gone");
        // Moved first: a `put` at the same moment has then either renewed it already, or finds none and writes it.
        match fs::rename(&path, &aside) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
            moved => moved.map_err(Error::at(&path))?,
        }
        let unused = fs::metadata(&aside).and_then(|about| about.modified()).is_ok_and(|at| at == blob.stored_at);
        if unused { fs::remove_file(&aside) } else { fs::rename(&aside, &path) }.map_err(Error::at(&path))?;
        Ok(unused)
    }

    /// Where the blob is, or would be.
    pub fn path(&self, hash: &Hash) -> PathBuf {
        self.dir.join(hash.to_string())
    }

    fn temp(&self) -> Result<NamedTempFile> {
        NamedTempFile::new_in(&self.dir).or_else(|_| {
            create_private_dir(&self.dir)?;
            NamedTempFile::new_in(&self.dir).map_err(Error::at(&self.dir))
        })
    }

    fn keep(&self, temp: NamedTempFile, hash: &Hash, length: u64) -> Result<()> {
        // Checking a large blob at each use would cost more than this wait.
        if length >= SMALL_BYTES {
            temp.as_file().sync_data().map_err(Error::at(&self.dir))?;
        }
        temp.persist(self.path(hash)).map(drop).map_err(|failure| Error::at(&self.dir)(failure.error))
    }
}

fn pooled<T, U>(
    pool: &Mutex<Vec<T>>,
    make: impl FnOnce() -> io::Result<T>,
    run: impl FnOnce(&mut T) -> io::Result<U>,
) -> io::Result<U> {
    let idle = || pool.lock().unwrap_or_else(PoisonError::into_inner);
    let found = idle().pop();
    let mut tool = found.map_or_else(make, Ok)?;
    let result = run(&mut tool)?;
    let mut idle = idle();
    if idle.len() < POOL_SIZE {
        idle.push(tool);
    }
    Ok(result)
}

struct Verified<R>(Hashing<R>, Hash);

impl<R: Read> Read for Verified<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        if length == 0 && !buffer.is_empty() && self.0.hash() != self.1 {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "the saved copy is damaged"));
        }
        Ok(length)
    }
}
